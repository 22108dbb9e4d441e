"""The forms that stored tiles have. Data that can be in more than one is refused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, is_npy
from tilecodec._data_types import DataType
from tilecodec._errors import Error
from tilecodec._native import tiles
from tilecodec.tiles._hardware import TILE_ALIGNMENT

IF_PADDED = "For a matrix padded to whole blocks, as in FRACTAL_NZ, give `padded=True`"
_IF_PACKED = "For 4-bit values as on a device, 64 to a line of 32 bytes, give `packed=True`"


class OtherForm(NamedTuple):
    """A device's way to store a tile of `nbytes`, and which options it takes."""

    nbytes: int
    padded: bool
    packed: bool


class Storage(NamedTuple):
    """A tile whose offsets are a permutation. `others` are the forms that were not ruled out."""

    blocks: tiles.Blocks
    dtype: DataType
    shape: tuple[int, int]
    stored_shape: tuple[int, int]
    size: int
    nbytes: int
    others: tuple[OtherForm, ...]

    @property
    def has_nibbles(self) -> bool:
        return self.nbytes < self.size


def _options_of(others: Sequence[OtherForm]) -> dict[str, str]:
    """With the advice for each."""
    options = {"padded": IF_PADDED, "packed": _IF_PACKED}
    return {
        name: value
        for name, value in options.items()
        if any(getattr(other, name) for other in others)
    }


def _refuse_choice(subject: str, others: Sequence[OtherForm]) -> None:
    if options := _options_of(others):
        keywords = " and ".join(f"`{name}=False`" for name in options)
        reference = f"For the form of pto-isa's CPU reference, give {keywords}"
        raise Error(f"{subject}. {'. '.join(options.values())}. {reference}")


def require_one_form(tile: Storage) -> None:
    """For packing. Nothing would show that bytes of the right number are in the wrong order."""
    alike = [other for other in tile.others if other.nbytes == tile.nbytes]
    _refuse_choice("matrix: it can be stored in two forms of one size", alike)


def count_tiles(tile: Storage, source: Array, is_batch: bool) -> int:
    """With `is_batch`, the last axes of `source` are those of one tile."""
    if source.size and is_npy(source.reshape(-1).view(np.uint8)):
        raise Error("buffer: it begins like a .npy file; load that with np.load")
    n_tiles, rest = divmod(source.nbytes, tile.nbytes)
    fitting = [other for other in tile.others if source.size and source.nbytes % other.nbytes == 0]
    if rest or (not n_tiles and source.ndim < 2):
        advice = list(_options_of(fitting).values())
        if not advice and n_tiles:
            advice = [f"If the first {rest} are a header, leave them out with `buffer[{rest}:]`"]
        cause = f"its {source.nbytes} bytes are not a whole number of tiles of {tile.nbytes} bytes"
        raise Error(". ".join([f"buffer: {cause}", *advice]))
    # The last axis of a device's storage is one line, which says nothing of its tiles.
    if is_batch and tile.nbytes > TILE_ALIGNMENT:
        fitting = [other for other in fitting if other.nbytes == tile.nbytes]
    _refuse_choice(f"buffer: its {source.nbytes} bytes can be read in more than one form", fitting)
    return n_tiles
