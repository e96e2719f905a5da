"""The examples in the docs and the docstrings run."""

import doctest
import re
import sys
from pathlib import Path

import pyarrow.csv as arrow_csv
import pytest
from typer.testing import CliRunner

import hotcol as hc
from benchmarks import publish
from hotcol import cli
from tests.layouts import shops

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if ">>>" in page.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testfile(str(page), module_relative=False).failed


@pytest.mark.parametrize("name", [n for n in hc.__all__ if ">>>" in getattr(hc, n).__doc__])
def test_docstrings(name):
    assert not doctest.testmod(sys.modules[getattr(hc, name).__module__]).failed


def test_the_plan_file(tmp_path):
    text = re.search("```toml(.*?)```", (ROOT / "docs/plans.md").read_text("utf-8"), re.S)[1]
    (tmp_path / "plan.toml").write_text(text)
    assert len(hc.Plan.from_toml(tmp_path / "plan.toml").steps) == 2


@pytest.mark.parametrize("page", ["README.md", "docs/choosing.md", "docs/comparing.md"])
def test_the_commands_and_scripts(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train.csv", 0), ("new.csv", 1)):
        table = shops(300, seed)
        arrow_csv.write_csv(table.rename_columns({"label": "y"}), name)
    text = (ROOT / page).read_text("utf-8")
    commands = re.findall(
        r"^hotcol ((?:encode|apply|suggest|bench) \w.*?)(?: +[#>].*)?$", text, re.M
    )
    assert commands
    for command in commands:
        assert CliRunner().invoke(cli.app, command.split()).exit_code == 0, command
    for script in re.findall(r"```python\n(import.*?)```", text, re.S):
        exec(script, {})


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall("^#+ (.*)", target.read_text("utf-8") if anchor else "", re.M)
            slugs = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
            assert not anchor or anchor in slugs, (page, path, anchor)


def test_the_benchmarks_page_is_that_of_the_saved_run():
    assert (ROOT / "docs/benchmarks.md").read_text("utf-8") == publish.page(publish.load())
