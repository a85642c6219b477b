"""The examples in the README, the manual and examples/ run as they are written."""

import re
import runpy
import shlex
from collections import Counter
from pathlib import Path

import pytest
from matplotlib import pyplot

from neurode.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line) for line in lines if line.startswith("neurode ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") or commands(page)], ids=lambda page: page.name
)
def test_examples_run(page, monkeypatch):
    """The Python's own assert statements hold the claims, and it makes the files that the commands read."""
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    for command in commands(page):
        monkeypatch.setattr("sys.argv", command)
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_chart_of_peers_shows_what_the_tables_say():
    chart = runpy.run_path(str(ROOT / "benchmarks" / "chart.py"))
    ratios = [chart["ratio"](*place) for bars in chart["BARS"].values() for _, *place in bars]
    drawn = re.findall(r">([\d.]+)</text>", (ROOT / "docs" / "peers.svg").read_text(encoding="utf-8"))
    assert Counter(ratios) <= Counter(drawn), "Run benchmarks/chart.py."


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_pruned_network_keeps_its_correlated_inputs():
    counts = runpy.run_path(str(ROOT / "examples" / "pruning.py"))["counts"]
    (correlated_before, others_before), (correlated_after, others_after) = counts[0], counts[-1]
    assert correlated_after > 0.5 * correlated_before
    assert others_after < 0.25 * others_before
