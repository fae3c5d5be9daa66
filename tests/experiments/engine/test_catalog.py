import re
import sys

import pytest

from reference.experiments import beyond
from reference.experiments.cli import main
from reference.experiments.engine import catalog
from reference.experiments.engine.plan import typed
from tests.experiments.support import ROOT, check_numbers, claims_in, plan

SMALL = ["--scale", "smoke", "--steps", "275", "--seeds", "1"]


def test_the_manuals_figure_is_found_tuned_drawn_and_judged(tmp_path, monkeypatch, in_process):
    page = (ROOT / "docs/experiments.md").read_text("utf-8")
    (source,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "figure_clip.py").write_text(source, "utf-8")
    monkeypatch.setattr(beyond, "__path__", [*beyond.__path__, str(tmp_path)])
    try:
        assert main(["figure_clip", "--steps", "300", "--width", "8", "--out", str(tmp_path)]) == 0
    finally:
        sys.modules.pop("reference.experiments.beyond.figure_clip", None)
    assert set(check_numbers(tmp_path, "figure_clip").method) == {"Plain", "Clipped"}
    assert claims_in(tmp_path)["clip-helps"]["interval"]
    assert '"trials": 3' in (tmp_path / "winners/clip-clipped.quick.json").read_text()


@pytest.mark.parametrize("figure", catalog.expand(["beyond"]))
def test_a_figure_is_drawn_with_only_its_last_method(figure, tmp_path, in_process):
    methods = plan(figure).study.methods.items()
    *_, last = (typed(name, method) for name, method in methods if not method.is_yardstick)
    assert main([figure, *SMALL, "--methods", last, "--out", str(tmp_path)]) == 0
    check_numbers(tmp_path, figure)
