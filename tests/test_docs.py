"""The docs' examples run, and what the docs point at exists."""

import importlib
import re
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


def test_each_module_that_the_docs_run_can_be_imported():
    text = "".join(map(read, PAGES))
    modules = set(re.findall(r"python -m ((?:tests|reference)[\w.]*\w)", text))
    assert "tests.peers.benchmark_scaling" in modules
    for module in sorted(modules):
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            assert error.name in ("torch", "jax", "optax")  # These are optional.
