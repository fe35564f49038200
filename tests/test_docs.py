"""Runs every Python block in the docs, and every example."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def cases(paths):
    for path in paths:
        marks = [pytest.mark.arviz] if "arviz" in path.read_text(encoding="utf-8") else []
        yield pytest.param(path, id=path.stem, marks=marks)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", list(cases(p for p in PAGES if BLOCK.search(p.read_text("utf-8"))))
)
def test_the_code_on_a_page_runs(page):
    text, scope = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that line numbers are the page's
        exec(compile(padding + block[1], page, "exec"), scope)


@pytest.mark.parametrize("example", list(cases(EXAMPLES)))
def test_an_example_runs_and_is_in_the_index(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
    assert f"({example.name})" in (ROOT / "examples/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/README.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([\w./-]+\.\w+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link


def test_the_api_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert script["text"]() == script["PAGE"].read_text("utf-8"), "Run python docs/make_api.py"
