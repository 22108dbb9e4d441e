"""Which call and which test a launch on a device belongs to."""

from types import SimpleNamespace

from tilecodec._debugger.check.checked_launches import CheckedLaunch
from tilecodec._debugger.check.numbering import kernel_calls

HOST, DEVICE = 0, 1
INPUTS = SimpleNamespace(
    streams=[SimpleNamespace(name="host"), SimpleNamespace(name="device")],
    test_at=lambda path, pid, time: f"test_{time}",
)


def launch(stream, number, time):
    logged = SimpleNamespace(
        launch=number, time=time, pid=10 + stream, process=10, is_on_device=stream == DEVICE
    )
    return CheckedLaunch(stream, logged, "kernel")


def named_tests(is_whole):
    launches = [launch(HOST, 0, 1), launch(HOST, 1, 2), launch(DEVICE, 0, 8), launch(DEVICE, 1, 9)]
    return [call.test for call in kernel_calls(launches, {}, INPUTS, is_whole)]


def test_a_launch_on_a_device_gets_the_test_of_the_same_call_on_the_host():
    assert named_tests(is_whole=True) == ["test_1", "test_2", "test_1", "test_2"]


def test_it_gets_none_where_calls_cannot_be_counted():
    assert named_tests(is_whole=False) == ["test_1", "test_2", None, None]
