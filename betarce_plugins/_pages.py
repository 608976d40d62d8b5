"""HTML pages that need no other file. The templates escape all text that they are given."""

from __future__ import annotations

import base64
import functools
import os
from html import escape

import jinja2

from ._support import write_text


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


def write_page(
    path: str | os.PathLike[str],
    title: str,
    style: str,
    parts: list[str],
    private: bool = False,
) -> None:
    head = (
        f'<!DOCTYPE html><meta charset="utf-8"><title>{escape(title)}</title><style>{style}</style>'
    )
    write_text(path, "\n".join([head, f"<h1>{escape(title)}</h1>", *parts]), private)


def image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="{data_url(png)}">'


def data_url(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@functools.lru_cache(maxsize=None)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("betarce_plugins"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = data_url
    return environment
