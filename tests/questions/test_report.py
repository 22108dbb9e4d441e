import os
import re
import shutil

import data_sets
import operand_model
import pytest
from operand_model import SOURCE, T, Task, reader, writer
from synthetic import NW, Run, hostile_run

import tilecodec as tc

COLOUR_AT = """
const [canvas, x, y] = arguments;
return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
"""
SLIDE = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'));"
WRITTEN, READ, UNTOUCHED = [0x00, 0x72, 0xB2], [0x00, 0x9E, 0x73], [0xD9, 0xDD, 0xE2]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    def open_report(run):
        tc.write_report(run, tmp_path / "report.html")
        assert (tmp_path / "report.html").stat().st_size < 10_000_000
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield open_report
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_findings_slider_and_history(browser, page):
    find = page(data_sets.run_of("9.2-stencil"))
    assert find("h1")[0].text.startswith("1 race") and len(find(".finding .missing")) == 1
    assert find(".finding h3")[0].text.endswith("2 overlaps, 2 unordered pairs")
    canvas, slider = find("canvas")[0], find("input")[0]
    last_cell = canvas.get_property("width") - 7, canvas.get_property("height") - 7
    assert browser.execute_script(COLOUR_AT, canvas, *last_cell) == READ
    browser.execute_script(SLIDE, slider, 0)
    assert [browser.execute_script(COLOUR_AT, canvas, *at) for at in ((6, 6), last_cell)] == [
        WRITTEN,
        UNTOUCHED,
    ]
    find("button")[0].click()
    accesses = tc.history(data_sets.run_of("9.2-stencil"), 0, 2).accesses
    assert [cell.text for cell in find(".history td:first-child")] == [
        str(access.at.line) for access in accesses
    ]
    pair = tc.check(data_sets.run_of("9.2-stencil")).unordered[0]
    marked = [int(cell.text) for cell in find(".history .racing td:first-child")]
    assert {pair.first_at.line, pair.second_at.line} <= set(marked) and len(marked) < len(accesses)
    canvas.click()
    assert find(".history h3")[0].text.startswith(("Cell 5", "Cell 6", "Cell 7"))


@pytest.mark.skipif(not data_sets.HAS_SHARED, reason="needs the full set of captures")
@pytest.mark.parametrize("name", ["9.1-large-device", "9.2-long"])
def test_large_captures(page, name):
    find = page(data_sets.run_of(name))
    assert len(find("canvas")) == len({case["slot"] for case in data_sets.true_tables(name)})
    find("canvas")[0].click()
    assert 0 < len(find(".history td:first-child")) <= 500
    # Each line number stands under the name of its file.
    names = {path.name for path in data_sets.log_files(name)}
    assert {heading.text.removesuffix(":") for heading in find(".history .file")} <= names
    assert (
        find(".history tr:nth-child(2) .file")
        and find("output")[0].text.split()[-1].split(":")[0] in names
    )


def test_sliders_open_at_the_last_snapshot(page, tmp_path):
    run = Run()
    run.launch({0: 150})
    for cell in range(150):
        run.function()
        run.fill(0, cell, NW)
        run.snapshot(0)
    run.submit()
    run.end()
    find = page(run.save(tmp_path / "long.log"))
    assert find("input")[0].get_property("value") == "149"
    assert re.fullmatch(r"Snapshot 149, .* at long\.log:\d+", find("output")[0].text)


def test_the_overview_of_tasks(page):
    run = data_sets.run_of("9.2-stencil")
    find = page(run)
    assert find("#tasks tr")[-1].text.endswith("the kernel's end")
    paths = [int(cell.text) for cell in find("#tasks td:nth-child(6)")]
    assert paths == [task.critical_path for task in tc.tasks(run).tasks]
    marked = {int(cell.text) for cell in find("#tasks .racing td:nth-child(3)")}
    assert marked == {pair.task for pair in tc.check(run).unordered}
    assert "stitch_function_max_num" in find("#tasks")[0].text


def test_an_overlap_shows_its_boxes_lines_and_remedy(page, tmp_path):
    (tmp_path / "kernel.py").write_text(SOURCE)
    task = Task([reader(T[:16]), writer(T[8:24, 32:])])
    find = page(operand_model.save(tmp_path / "run", [task], str(tmp_path / "kernel.py")))
    tensor, first, shared = (
        find(f".boxes .{kind}")[0].rect for kind in ("tensor", "first", "shared")
    )
    assert first["height"] / tensor["height"] == pytest.approx(1 / 2, abs=0.03)
    assert shared["width"] / tensor["width"] == pytest.approx(1 / 2, abs=0.03)
    assert "# <b>{0}" in find("dl")[0].text and not find("b")
    assert "submit_before_loop=True" in find(".remedy")[0].text


def test_names_stay_text(page, tmp_path):
    find = page(hostile_run(tmp_path / "<b>.log"))
    find("button")[0].click()
    assert (
        not find("img, b")
        and "</script><img" in find(".history")[0].text
        and "<img" in find("dl")[0].text
    )


def test_the_command_replaces_nothing(cli, tmp_path):
    command = "report", data_sets.RUNS / "refill-fenced" / "run", "-o", tmp_path / "report.html"
    assert [cli(*command, *extra).status for extra in ((), (), ("--force",))] == [0, 2, 0]
    assert "No race and no fault" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("run", "kinds"),
    [
        (data_sets.RECORDINGS / "half" / "run", {"access", "unwritten"}),
        (data_sets.RECORDINGS / "short" / "run", {"access", "unwritten"}),
        (data_sets.RECORDINGS / "norm-spill" / "run", {"access"}),
        (data_sets.RUNS / "mlp-hang-stock" / "run", set()),
    ],
)
def test_a_fault_shows_its_boxes(page, run, kinds):
    drawn = {own.get_attribute("class") for own in page(run)(".boxes rect")}
    assert drawn - {"tensor"} == kinds


def test_a_box_out_of_bounds_is_drawn_outside_with_its_source(page, save):
    find = page(save(writer(T[24:40])))
    tensor, access = (find(f".boxes .{kind}")[0].rect for kind in ("tensor", "access"))
    assert access["y"] + access["height"] > tensor["y"] + tensor["height"] + 10
    assert "pypto.assemble(" in find("dl")[0].text


def test_nodes_have_line_and_iteration_and_the_page_fits(browser, page):
    browser.set_window_size(1300, 900)
    find = page(data_sets.RUNS / "refill" / "run")
    assert find(".graph .end")[0].text.split("\n")[-3:] == ["kernels.py:149", "s=0, j=0", "2!0"]
    parts = "[...document.querySelectorAll('html, figure')]"
    too_wide = f"return {parts}.filter(own => own.scrollWidth > own.clientWidth)"
    assert browser.execute_script(too_wide) == []
