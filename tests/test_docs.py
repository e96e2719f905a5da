"""The examples in the docs and the docstrings run."""

import doctest
import re
import sys
from pathlib import Path

import pytest

import hotcol as hc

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
