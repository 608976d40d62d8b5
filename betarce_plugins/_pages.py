"""HTML pages that need no other file. The templates escape all text that they are given."""

from __future__ import annotations

import base64
import functools

import jinja2


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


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
