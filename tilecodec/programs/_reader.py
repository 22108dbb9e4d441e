"""Tells a program's form from its content."""

from __future__ import annotations

from tilecodec._arrays import MAX_WORD, as_int
from tilecodec._errors import Error, naming
from tilecodec._io.blocks import Peeked
from tilecodec._io.source import (
    MAX_TEXT_FILE,
    MAX_WHOLE_FILE,
    PathLike,
    Source,
    read_whole,
    source_of,
)
from tilecodec._io.temporary import OpenFile, padded_copy, seekable
from tilecodec._io.text import decode_text, tidy
from tilecodec.programs import _bundle as bundle, _image as image
from tilecodec.programs._image_records import RandomAccess
from tilecodec.programs._program import Program
from tilecodec.programs._text_parse import parse_program, unflatten

_FIRST_LINE = b"DevProgram {"
_NOT_A_PROGRAM = f"line 1: not a program: it does not start with {_FIRST_LINE.decode()!r}"
HEAD_BYTES = 256 << 10
_WORTH_SKIPPING = 4 << 20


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


def _opened_image(source: Source, content: Peeked) -> OpenFile:
    """A compressed image is unpacked only as far as it is used, unless little more follows."""
    useful, stated = image.useful_part(content.head)
    is_compressed = source.is_file() and not source.is_plain_file()
    if is_compressed and useful + _WORTH_SKIPPING < stated <= MAX_WHOLE_FILE:
        return padded_copy(content, useful, stated)
    return seekable(source, content)


def read_opened(source: Source, content: Peeked, load_address: int = 0) -> Program:
    head = content.head
    if head.startswith(bundle.MAGIC):
        opened = bundle.Bundle(RandomAccess(seekable(source, content)), source.name)
        return opened.program(load_address=load_address)
    if image.candidate_layouts(head):
        return image.read_image(
            RandomAccess(_opened_image(source, content)), source.name, load_address
        )
    if _FIRST_LINE in decode_text(head, errors="ignore"):
        return parse_text(read_whole(content, MAX_TEXT_FILE))
    if b"\0" in decode_text(head, errors="ignore"):
        raise image.unknown_layout(head)
    raise Error(_NOT_A_PROGRAM)


def read_program(path: PathLike | bytes | Source, *, load_address: int = 0) -> Program:
    """Reads a text, an image or a bundle, compressed or not, from a path or bytes.

    The form and the release are found from the content. `load_address` is where PyPTO held an
    image, which only its printed addresses depend on. `tilecodec.read_program` also takes a log
    or a run's folder.
    """
    source, address = source_of(path), as_int(load_address, "load_address", MAX_WORD)
    with naming(source.name), source.open() as content:
        return read_opened(source, Peeked(content, HEAD_BYTES), address)
