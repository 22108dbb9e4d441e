"""Tells a program's form from its content."""

from __future__ import annotations

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import Peeked
from tilecodec._io.random_access import random_access
from tilecodec._io.source import MAX_TEXT_FILE, Source, read_whole
from tilecodec._io.text import decode_text, tidy
from tilecodec._program import bundle, image
from tilecodec._program.program import Program
from tilecodec._program.text_parse import parse_program, unflatten

_FIRST_LINE = b"DevProgram {"
_NOT_A_PROGRAM = f"line 1: not a program: it does not start with {_FIRST_LINE.decode()!r}"
HEAD_BYTES = 256 << 10


def parse_text(data: bytes) -> Program:
    text = tidy(data, _FIRST_LINE)
    if text is None:
        raise Error(_NOT_A_PROGRAM)
    flattened = text.lstrip().startswith(_FIRST_LINE + b"   #")
    return parse_program(unflatten(text) if flattened else text)


def looks_like_program(head: bytes) -> bool:
    text = decode_text(head, errors="ignore")
    is_text = _FIRST_LINE in text and b"\0" not in text[:512]  # an archive can hold one too
    return is_text or head.startswith(bundle.MAGIC) or bool(image.candidate_layouts(head))


def read_opened(source: Source, content: Peeked, load_address: int = 0) -> Program:
    head = content.head
    if head.startswith(bundle.MAGIC):
        opened = bundle.Bundle(random_access(source, content), source.name)
        return opened.program(load_address=load_address)
    if image.candidate_layouts(head):
        return image.read_image(random_access(source, content), source.name, load_address)
    if _FIRST_LINE in decode_text(head, errors="ignore"):
        return parse_text(read_whole(content, MAX_TEXT_FILE))
    if b"\0" in decode_text(head, errors="ignore"):
        raise image.unknown_layout(head)
    raise Error(_NOT_A_PROGRAM)


def read_source(source: Source) -> Program:
    with naming(source.name), source.open() as content:
        return read_opened(source, Peeked(content, HEAD_BYTES))
