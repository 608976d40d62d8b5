"""HTML pages that need no other file."""

from __future__ import annotations

import base64
import os
from html import escape
from typing import Iterable

from ._support import atomic_path


def write_page(
    path: str | os.PathLike[str],
    title: str,
    style: str,
    parts: Iterable[str],
    private: bool = False,
) -> None:
    """`parts` are HTML, in which all of the user's text is already escaped."""
    head = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>",
    ]
    page = "\n".join([*head, *parts, "</html>\n"])
    with atomic_path(path, private) as scratch:
        scratch.write_text(page, encoding="utf-8")


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="{data_url("image/png", png)}">'
