"""The docs' examples run, and what the docs point at exists."""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

import pytest

from reference import oml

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


def test_the_readmes_loop_is_the_specifications():
    (loop,) = re.findall(r"```py\n(.*?)```", read(ROOT / "README.md"), re.DOTALL)
    assert textwrap.indent(loop, "    ") in inspect.getsource(oml.run)


def test_the_readme_gives_the_specifications_length_to_a_tenth():
    (stated,) = re.findall(r"about ([\d,]+) lines", read(ROOT / "README.md"))
    lines = sum(len(read(path).splitlines()) for path in ROOT.glob("reference/*.py"))
    assert lines == pytest.approx(int(stated.replace(",", "")), rel=0.1)


def test_the_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"| [{page.name}](" not in readme] == []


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
