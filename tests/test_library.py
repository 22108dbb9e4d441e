"""The library as an editor and the API reference show it."""

import ast
import dataclasses
import enum
import inspect
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import data_sets
import pytest

import tilecodec as tc
from tilecodec._trace.results import INTERNAL

TESTS = Path(__file__).parent
PUBLIC = {name: getattr(tc, name) for name in tc.__all__}
CLASSES = {
    base: None
    for own in filter(inspect.isclass, PUBLIC.values())
    for base in own.__mro__
    if base.__module__.startswith("tilecodec.")
}


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def unexplained(owner):
    """A field needs a docstring of its own, or a word in that of its class."""
    nodes = ast.parse(inspect.getsource(sys.modules[owner.__module__])).body
    [node] = (own for own in nodes if getattr(own, "name", "") == owner.__name__)
    about = ast.get_docstring(node)
    fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
    exempt = {"stream", "launch", "task", *(own.name for own in fields if own.metadata == INTERNAL)}
    members = {"class": about}
    for member, after in pairwise([*node.body, None]):
        if isinstance(member, ast.FunctionDef):
            members[member.name] = members.get(member.name) or ast.get_docstring(member)
        elif isinstance(member, (ast.AnnAssign, ast.Assign)) and not issubclass(owner, enum.Enum):
            name = ast.unparse(getattr(member, "target", None) or member.targets[0])
            members[name] = name in exempt or is_docstring(after) or f"`{name}`" in (about or "")
    return [name for name, is_told in members.items() if not (is_told or name.startswith("_"))]


def test_every_public_name_and_member_is_explained():
    named = [own for own in PUBLIC.values() if callable(own) or inspect.ismodule(own)]
    assert [own for own in named if not own.__doc__] == []
    assert {own: unexplained(own) for own in CLASSES if unexplained(own)} == {}


def test_each_table_is_an_attribute():
    trace = tc.read_trace(data_sets.run_of("9.2-rows"))
    assert [name for name, table in trace.tables.items() if getattr(trace, name) is not table] == []


def test_a_users_script_has_the_types_that_it_gets(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    script.write_bytes((TESTS / "user_script.py").read_bytes())
    # mypy cannot follow an editable install, but takes a package on this path as installed.
    path = os.environ | {"PYTHONPATH": str(Path(tc.__file__).parents[1])}
    for arguments in (["-m", "mypy", "--strict", script], [script, data_sets.RUNS / "refill/run"]):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_has_every_public_name(tmp_path):
    pytest.importorskip("sphinx")
    source = TESTS.parent / "docs" / "reference"
    subprocess.run([sys.executable, "-m", "sphinx", "-q", "-W", source, tmp_path], check=True)
    pages = "".join(page.read_text() for page in tmp_path.glob("*.html"))
    listed = set(re.findall(r'id="(?:module-)?tilecodec\.(?:[a-z]+\.)?([\w.]+)"', pages))
    assert PUBLIC.keys() - listed == {"__version__"}
    assert {"Trace.operands", "OpIdFields.dcci", "CheckResult.overlaps"} < listed
