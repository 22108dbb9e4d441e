"""An error names keywords in Python, and flags on a command line."""

import data_sets
import pytest

import tilecodec as tc

TWICE, STENCIL = data_sets.run_of("9.1-twice"), data_sets.run_of("9.2-stencil")


@pytest.mark.parametrize(
    ("call", "arguments", "name"),
    [
        (lambda: tc.read_program(TWICE), ("program", TWICE), "launch"),
        (lambda: tc.op(STENCIL, "0!0"), ("op", STENCIL, "0!0"), "task"),
        (lambda: tc.show(STENCIL), ("show", STENCIL), "slot"),
        (lambda: tc.decode(STENCIL, format="csv"), ("decode", STENCIL, "--format", "csv"), "out"),
    ],
)
def test_an_option_is_spelled_for_its_caller(cli, call, arguments, name):
    with pytest.raises(tc.Error, match=f"`{name}=`") as raised:
        call()
    message = cli(*arguments).err
    assert " --" not in str(raised.value) and f"--{name}" in message and "=`" not in message


def test_choices_of_a_layout(cli, tmp_path):
    def message(size, *tile):
        (tmp_path / "dump").write_bytes(bytes(size))
        return cli("layout", *tile, "--unpack", tmp_path / "dump", "-o", tmp_path / "out").err

    assert (
        "give --padded. " in (both := message(1024, "Nz", "FP16", 4, 32)) and "--no-padded" in both
    )
    assert "with --skip 64" in message(576, "Nz", "FP16", 16, 16)
