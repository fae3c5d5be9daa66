"""The docs' examples run, and what the docs point at exists."""

import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/reading-guide.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", read(ROOT / page), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    tests = "".join(map(read, ROOT.glob("tests/**/*.py")))
    assert [
        name for name in re.findall(r"`(test_\w+_\w+)`", read(page)) if f"def {name}(" not in tests
    ] == []


def test_the_reading_guides_functions_exist():
    table = read(ROOT / "docs/reading-guide.md").split("## Equation")[1]
    names = re.findall(r"`(\w+)\.(?!py|md)(\w+)`", table)
    assert len(names) > 25
    for module, name in names:
        assert hasattr(importlib.import_module(f"reference.{module}"), name)


def test_the_specification_imports_only_numpy():
    modules = ", ".join(f"reference.{path.stem}" for path in ROOT.glob("reference/[a-z]*.py"))
    script = f"""
import sys, numpy.random, numpy.ma
before = set(sys.modules)
import {modules}
allowed = {{"numpy", "reference", *sys.stdlib_module_names}}
for name in set(sys.modules) - before:
    if name.split(".")[0] not in allowed or "experiments" in name:
        print(name)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == []
    )


def test_each_old_path_is_gone_and_its_new_one_works():
    rows = re.findall(r"\| `(reference\S+)` \| `(reference\S+)` \|", read(ROOT / "CHANGELOG.md"))
    assert len(rows) >= 20
    for old, new in rows:
        pkgutil.resolve_name(new)
        with pytest.raises((AttributeError, ImportError)):
            pkgutil.resolve_name(old)
