"""Decodes a run into its public tables, whole or in batches."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from tilecodec._trace.batch import Batch
from tilecodec._trace.cluster import StreamWork, map_streams
from tilecodec._trace.decoder import Decoder
from tilecodec._trace.inputs import OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT, Inputs

if TYPE_CHECKING:
    from tilecodec._run.launch_files import FileCache
    from tilecodec._run.operands.batches import OperandBatches

T = TypeVar("T")


def _operands_for(decoder: Decoder, cache: FileCache | None = None) -> OperandBatches | None:
    """Prepares the decoder, if a file beside the log can add to the operands."""
    inputs = decoder.inputs
    names = {name for folder in inputs.folders for name in folder.files} | inputs.overrides.keys()
    if not names & {OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT}:
        return None
    # These are slower to import than a small log is to read.
    from tilecodec._run.launch_files import FileCache
    from tilecodec._run.operands.batches import OperandBatches
    from tilecodec._run.operands.choice import EVIDENCE_TABLES

    decoder.evidence = EVIDENCE_TABLES
    return OperandBatches(decoder.selection, cache or FileCache(inputs.overrides))


def read_whole(decoder: Decoder, cache: FileCache) -> Batch:
    operands = _operands_for(decoder, cache)
    whole = decoder.whole()
    if operands:
        operands.complete(decoder.inputs, whole)
    return whole


def read_batches(decoder: Decoder) -> Iterator[Batch]:
    operands = _operands_for(decoder)
    for stream, batches in decoder.streams():
        yield from operands.follow(decoder.inputs, stream, batches) if operands else batches
    decoder.require_records()


def _with_operands(
    work: StreamWork[T], operands: OperandBatches, inputs: Inputs, stream: int, own: Iterator[Batch]
) -> T:
    return work(inputs, stream, operands.follow(inputs, stream, own))


def map_batches(decoder: Decoder, work: StreamWork[T], scheduler: str | None = None) -> list[T]:
    """The result of `work` on each stream's batches."""
    if operands := _operands_for(decoder):
        work = partial(_with_operands, work, operands)
    return map_streams(decoder, work, scheduler)
