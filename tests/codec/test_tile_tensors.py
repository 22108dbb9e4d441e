import struct

import data_sets
import numpy as np
import pytest

import tilecodec as tc

VECTORS = data_sets.vectors("tile_tensor")


def test_enumerations():
    assert {member.name: member.value for member in tc.Hardware} == VECTORS["hardware"]
    assert {member.name: member.value for member in tc.OutcastProperty} == VECTORS[
        "outcast_properties"
    ]
    found = [
        (kind.value, kind.full_name, kind.name, kind.bits, kind.bytes, kind.is_float, kind.cann)
        for kind in tc.DataType
    ]
    assert found == [
        tuple(case[key] for key in ("value", "name", "brief", "bits", "bytes", "is_float", "cann"))
        for case in VECTORS["dtypes"]
    ]


def test_tensor_vectors(kernel):
    for case in VECTORS["tensors"]:
        where = {} if case["kind"] == "gm" else {"hardware": case["hardware"]}
        tensor = getattr(tc.TileTensor, case["kind"])(
            case["dtype"], case["shape"], case.get("tile") or case["stride"], **where
        ).at(case.get("addr", 0))
        assert tensor.is_static == case["is_static"]
        for view in case.keys() & {"shape5", "stride5", "tile_info", "layout_tile5"}:
            assert list(getattr(tensor, view)) == case[view]
        for key, method in (("linear", tensor.linear_address), ("element", tensor.element_offset)):
            if key in case:
                offsets, wanted = zip(*case[key], strict=True)
                assert (
                    [method(*each) for each in offsets]
                    == method(*np.array(offsets, np.uint64).T).tolist()
                    == list(wanted)
                )


def test_plane_and_row_offsets():
    tensor = tc.TileTensor.local("FP16", (3, 20, 70), (4, 32, 80), addr=1024)
    assert (tensor.linear_address(9, 9, 1), tensor.plane_offset(9, 9, 1)) == (6144, 2560)
    assert tensor.row_offset(0, 0, [[0], [1]], [0, 2]).tolist() == [[0, 160], [2560, 2720]]
    in_gm = tc.TileTensor.gm("FP32", (4, 4))
    for bad in (
        in_gm.linear_address,
        lambda: in_gm.tile_info,
        lambda: tensor.plane_offset(-1),
        lambda: tc.TileTensor.local("FP16", (1,), (1, 1)),
    ):
        with pytest.raises(tc.Error):
            bad()


def test_outcast_vectors():
    cases, dtype = VECTORS["outcasts"], tc.outcast_dtype()
    assert {
        "size": dtype.itemsize,
        "offsets": {name: dtype.fields[name][1] for name in dtype.names},
    } == VECTORS["outcast_layout"]
    data, columns = (
        b"".join(bytes.fromhex(case["bytes"]) for case in cases),
        {name: [case[name] for case in cases] for name in dtype.names},
    )
    records = tc.decode_outcasts(data)
    assert {name: records[name].tolist() for name in dtype.names} == columns
    assert tc.encode_outcasts(records) == tc.encode_outcasts(columns) == data
    for case in cases:
        assert tc.format_outcast(case["addr"], case["property"]) == case["dump"]
        assert tc.parse_outcast(case["dump"]) == (case["addr"], case["property"])


@pytest.mark.parametrize(
    ("layout", "code"),
    [
        ("2026-01-08", "QB3xI"),
        ("0.2", "QB3xI"),
        ("2026-04-09", "Q8xB3xI"),
        ("9.1", "Q24xB3xI"),
        ("memory-dump", "Q56xB3xI"),
    ],
)
def test_each_layout_in_a_pool(layout, code):
    data = b"".join(struct.pack(f"<{code}8x", 2**63 + index, 2, 7) for index in range(3))
    assert (
        tc.encode_outcasts(
            {"addr": [2**63, 2**63 + 1, 2**63 + 2], "property": 2, "ref_count": 7},
            layout,
            pool=True,
        )
        == data
    )
    for buffer in (data, data[:-8]):
        assert tc.decode_outcasts(buffer, layout, pool=True)[["addr", "ref_count"]].tolist() == [
            (2**63 + index, 7) for index in range(3)
        ]
    with pytest.raises(tc.Error, match="record 2"):
        tc.decode_outcasts(data[:-9], layout, pool=True)


def test_outcasts_are_a_view_and_lose_nothing():
    buffer = bytearray(40)
    tc.decode_outcasts(buffer)["ref_count"] = 1
    assert buffer[36] == 1
    for bad in (
        lambda: tc.encode_outcasts({"ws_id": [1]}, "0.2"),
        lambda: tc.format_outcast(0, 3),
        lambda: tc.parse_outcast("&0x12c0"),
    ):
        with pytest.raises(tc.Error):
            bad()
