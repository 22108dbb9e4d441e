"""An operation as a user names it: as `func!op`, or by the id that PyPTO prints."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import NamedTuple

from tilecodec._analysis.operations import LeafCall
from tilecodec._analysis.task_view import TaskView, node_of
from tilecodec._arrays import MAX_WORD, as_int
from tilecodec._errors import Error, excerpt
from tilecodec._run.stretch import Stretch
from tilecodec._words import OpId, unpack_op_ids

OpLike = OpId | tuple[int, int] | str | int

# A record's label says that its id is hexadecimal, and so does a letter.
_ID = re.compile(r"(?P<mark>(?:taskid=)?(?:0x)?)(?P<digits>[0-9a-f]{1,20})")


def _op_in(word: int, stretch: Stretch) -> OpId:
    dialects = {launch.id_dialect for launch in stretch.launches.values()}
    fields = unpack_op_ids(word, "0.2" if "0.2" in dialects else "9.1")
    return OpId(fields.func, fields.op)


class OpName(NamedTuple):
    """`word` is an id, whose bits depend on the release. `could_be_hex` if it was only digits."""

    text: str
    op: OpId | None = None
    word: int = 0
    could_be_hex: bool = False

    def within(self, stretch: Stretch) -> OpId:
        return self.op or _op_in(self.word, stretch)

    def require_in(self, view: TaskView, stretch: Stretch, where: str) -> None:
        """Raises if the task lacks it, or also has the operation that its digits name in hex."""
        op = self.within(stretch)
        view.require(op, where)
        if self.could_be_hex and (other_word := int(self.text, 16)) <= MAX_WORD:
            other = _op_in(other_word, stretch)
            if other != op and view.operation(node_of(other)) != LeafCall():
                raise Error(
                    f"{self.text} is {op} in decimal and {other} in hex; write one of those"
                )

    def notes(self, op: OpId) -> list[str]:
        return [f"{self.text} was read as decimal, which is {op}"] * self.could_be_hex


def op_name(given: OpLike) -> OpName:
    if isinstance(given, Integral):
        return OpName(str(given), None, as_int(given, "id", MAX_WORD))
    if isinstance(given, str) and "!" not in given:
        text = given.strip()
        if not (found := _ID.fullmatch(text.lower())):
            forms = "func!op as in 3!10, a decimal id as in 196618, or 0x3000a"
            raise Error(f"{excerpt(given)} is not an operation; expected {forms}")
        is_decimal = not found["mark"] and found["digits"].isdecimal()
        word = as_int(int(found["digits"], 10 if is_decimal else 16), "id", MAX_WORD)
        return OpName(text, None, word, is_decimal and word > 9)
    func, index = OpId.parse(given) if isinstance(given, str) else given  # type: ignore[misc]
    op = OpId(as_int(func, "func", 2**11 - 1), as_int(index, "op", 2**20 - 1))
    return OpName(str(op), op)


@contextmanager
def hinting_at_hex(*names: OpName) -> Iterator[None]:
    """Adds to an error that an id may have been meant otherwise."""
    try:
        yield
    except Error as error:
        if digits := [name.text for name in names if name.could_be_hex]:
            advice = f"for the hexadecimal id of an error record, write 0x{digits[0]}"
            error.args = (f"{error}. {' and '.join(digits)}: read as decimal; {advice}",)
        raise
