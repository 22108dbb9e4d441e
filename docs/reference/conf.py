"""Builds the API reference from the docstrings: sphinx-build docs/reference build/reference"""

from dataclasses import is_dataclass
from typing import Any

from sphinx.util.inspect import TypeAliasForwardRef

import tilecodec

project, release = "tilecodec", tilecodec.__version__
extensions = ["sphinx.ext.autodoc"]
default_role = "code"
smartquotes = html_show_copyright = html_copy_source = False
html_theme_options = {"page_width": "1200px", "sidebar_width": "260px"}
maximum_signature_line_length = 100
suppress_warnings = ["ref.python"]  # the built-in `type` is taken for our fields of that name
# Spelled out, these would fill several lines. In a union, Sphinx prints an alias by its repr.
_ALIASES = "Array", "Integer", "Integers", "NDArray", "OpIdArrays", "PathLike", "Paths"
autodoc_type_aliases = {name: name for name in _ALIASES}
TypeAliasForwardRef.__repr__ = lambda alias: alias.name
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "object, tuple, int, IntEnum, Mapping, BaseException",
    # These fields serve only tilecodec's own wording.
    "exclude-members": "first_files, arguments, set_aside, fix, plain_tensor, is_one_scatter, "
    "is_implied, is_write, subject, excerpt",
}


def _drop_filler(
    _app: Any, _kind: str, _name: str, _own: Any, _options: Any, lines: list[str]
) -> None:
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def _drop_repeated_fields(
    _app: Any, kind: str, _name: str, own: Any, *_: Any
) -> tuple[str, None] | None:
    lists_fields = kind == "class" and (is_dataclass(own) or issubclass(own, tuple))
    return (
        ("", None)
        if lists_fields and own not in (tilecodec.TileLayout, tilecodec.TableDesc)
        else None
    )


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _drop_filler)
    app.connect("autodoc-process-signature", _drop_repeated_fields)
