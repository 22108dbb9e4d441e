"""The manual, the public surface and the layering."""

import ast
import doctest
import graphlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import data_sets
import pytest
from helpers import needs_shared

import tilecodec as tc
from tilecodec._trace.loss import LOSS_MEANINGS

ROOT, PACKAGE = Path(__file__).parents[1], Path(tc.__file__).parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = [
    {"_errors", "_version", "_core", "_text", "_once"},
    {"_arrays", "_data_types"},
    {"_native"},
    {"_io"},
    {"words"},
    {"tables", "tiles"},
    {"programs"},
    {"_trace"},
    {"_run"},
    {"_debugger"},
    {"_cli"},
    {"__main__"},
]


@needs_shared
def test_the_full_sets_are_there():
    assert len(data_sets.runs()) > len(list(data_sets.BUNDLED.glob("captures/*")))


def test_the_bundled_data_is_small():
    files = filter(Path.is_file, data_sets.BUNDLED.rglob("*"))
    assert sum(file.stat().st_size for file in files) < 2_000_000


@pytest.fixture
def scratch_root(tmp_path, monkeypatch):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>> " in page.read_text()], ids=lambda page: page.name
)
def test_python_examples(scratch_root, page):
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL))
    for package in re.findall(r"to_(pandas|polars)", examples):
        pytest.importorskip(package)
    test = doctest.DocTestParser().get_doctest(examples, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "$ tilecodec" in page.read_text()],
    ids=lambda page: page.name,
)
def test_command_examples(scratch_root, cli, page):
    for command, wanted in re.findall(
        r"^\$ tilecodec (.*)\n((?:(?!\$ |```).*\n)*)", page.read_text(), re.MULTILINE
    ):
        if "--format parquet" in command:
            pytest.importorskip("pyarrow")
        outcome = cli(*shlex.split(command))
        assert outcome.status != 2, outcome.err
        assert doctest.OutputChecker().check_output(
            wanted, outcome.out, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        ), outcome.out


def test_the_manual_has_every_column_and_loss():
    tables = (ROOT / "docs" / "tables.md").read_text()
    assert [reason for reason in LOSS_MEANINGS if f"`{reason}`" not in tables] == []
    dtypes = {
        column: dtype
        for names, dtype in re.findall(r"^\| (`.*`) \| (\w*int\d+|bool) \|", tables, re.MULTILINE)
        for column in re.findall("`(.+?)`", names)
    }
    for name, table in tc.read_trace(data_sets.run_of("9.2-rows")).tables.items():
        [row] = re.findall(rf"^\| `{name}` \| [a-z][^|`]* \| `.*", tables, re.MULTILINE)
        assert re.findall("`(.+?)`", row.split("|")[3]) == list(table)[1:]
        assert {key: dtypes.get(f"{name}.{key}", dtypes.get(key, "int32")) for key in table} == {
            key: column.dtype.name for key, column in table.items()
        }


def test_links_lead_somewhere():
    links = [
        (page.parent / target if target else page, heading)
        for page in PAGES
        for target, heading in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", page.read_text())
    ]
    assert links and [path for path, _ in links if not path.exists()] == []
    for path, heading in links:
        titles = re.findall("(?m)^#+ (.*)", path.read_text().lower()) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in titles], path


def test_the_stub_lists_what_the_package_exports():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text())
    names = [name.name for node in stub.body for name in node.names]
    assert sorted(names) == sorted({*tc.__all__, "__version__"})
    assert all(hasattr(tc, name) and name in dir(tc) for name in names)


def imports_of(root):
    """For each module, those of the package that it imports anywhere, even only for typing."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                names = [f"{node.module}.{name.name}" for name in node.names]
                graph[module] |= {name if name in paths else node.module for name in names}
            elif isinstance(node, ast.Import):
                graph[module] |= {name.name for name in node.names}
    prefix = f"{root.name}."
    return {
        module: {name for name in names if name.startswith(prefix)}
        for module, names in graph.items()
    }


def test_imports_run_downward():
    level = {name: index for index, names in enumerate(LAYERS) for name in names}
    for module, imported in imports_of(PACKAGE).items():
        for name in imported:
            own, other = module.split(".")[1], name.split(".")[1]
            assert other == own or level[other] < level[own], f"{module} imports {name}"


def test_no_modules_import_each_other():
    graph = imports_of(PACKAGE)
    assert "tilecodec._run.group" in graph["tilecodec._run.trace"]
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_native_package_uses_cffi():
    for module, imported in imports_of(PACKAGE).items():
        assert "tilecodec._core" not in imported or module == "tilecodec._native.binding"
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("_native/*.py")):
        assert not re.search(r"(?<![\w.\"])(lib|ffi)\b|binding\.(lib|ffi)", path.read_text()), path


def test_no_c_files_depend_on_each_other():
    """A source and its header count as one."""
    folders = ["api", "base", "kernels", "codec", "log", "analysis"]
    graph = {}
    for path in ROOT.glob("csrc/*/*.[ch]"):
        own = f"{path.parent.name}/{path.stem}"
        included = set(re.findall(r'#include "(\w+/\w+)\.h"', path.read_text())) - {own}
        graph.setdefault(own, set()).update(included)
        for name in included:
            assert folders.index(name.split("/")[0]) <= folders.index(path.parent.name), path
    assert "log/record_table" in graph["log/records"]
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("name", ["words", "tables", "tiles", "programs"])
def test_a_codec_module_stands_alone(name):
    script = f"import sys, tilecodec.{name}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert f"tilecodec.{name}" in loaded and not re.search(r"\._(trace|run|debugger|cli)", loaded)
    module = getattr(tc, name)
    own = [key for key in module.__all__ if getattr(module, key) is not getattr(tc, key)]
    assert own == ["read_program"] * (name == "programs")


def test_the_commands_ask_only_through_public_names():
    for module, imported in imports_of(PACKAGE).items():
        if module.startswith("tilecodec._cli"):
            assert not [name for name in imported if re.search("_(trace|run|debugger)", name)]


def test_no_module_touches_the_private_fields_of_another():
    for path in PACKAGE.rglob("*.py"):
        nodes = [
            own for own in ast.walk(ast.parse(path.read_text())) if isinstance(own, ast.Attribute)
        ]
        private = [own for own in nodes if re.match("_[a-z]", own.attr)]
        own = {node.attr for node in private if ast.unparse(node.value) == "self"}
        of_protocols = {"_replace", "_asdict", "_fields", "_make", "_repr_html_"}
        assert {node.attr for node in private} <= own | of_protocols, path


def test_errors_print_under_their_public_names():
    assert [repr(own) for own in (tc.Error, tc.FillError, tc.InputWarning)] == [
        f"<class 'tilecodec.{name}'>" for name in ("Error", "FillError", "InputWarning")
    ]


def test_mypy_tells_a_mask_for_each_task_from_one_for_each_operand(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "masks.py").write_text(
        "from tilecodec._trace.row_types import PerOperand, PerTask\n"
        "def f(tasks: PerTask, operands: PerOperand) -> None:\n"
        "    f(tasks & ~tasks, operands | operands)\n"
        "    f(operands, operands)\n"
        "    f(tasks & operands, operands)\n"
    )
    report = api.run(["--cache-dir", str(tmp_path), str(tmp_path / "masks.py")])[0]
    assert set(re.findall(r"masks.py:(\d): error", report)) == {"4", "5"}


def test_no_name_is_a_filler():
    for path in Path(tc.__file__).parent.rglob("*.py"):
        names = {
            node.id for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Name)
        }
        assert not names & {"own", "it"}, path
