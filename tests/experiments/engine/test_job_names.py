import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from reference.experiments.engine import job_names
from tests.experiments.support import JOB


def test_every_field_of_a_job_changes_its_name():
    changes = {
        "settings": {"widths": (6,), "k": 4}, "stream_settings": {"n_functions": 3},
        "seeds": (0, 2), "steps": 96, "piece": 31, "keep_learner": False,
    }  # fmt: skip
    names = {job_names.name(replace(JOB, **{field: value})) for field, value in changes.items()}
    assert len(names | {job_names.name(JOB), job_names.name(replace(JOB))}) == len(changes) + 1


def test_a_jobs_name_follows_the_code_that_it_reaches_and_nothing_else(tmp_path):
    package = shutil.copytree(Path(job_names.__file__).parents[2], tmp_path / "reference")
    script = """
from reference.experiments.engine import job_names, jobs
from reference.runtime.oml import OML
print(job_names.name(jobs.Call(OML)))"""

    def name_after(module, old, new):
        code = (package / module).read_text(encoding="utf-8")
        assert old in code
        (package / module).write_text(code.replace(old, new), encoding="utf-8")
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path)

    first = name_after("experiments/study.py", "dpi=110", "dpi=90")
    assert name_after("pln.py", "One step of the head", "A step") == first
    assert name_after("runtime/oml.py", "-> None:\n", '-> None:\n        """New."""\n') == first
    assert name_after("pln.py", "head - rule.step_size", "head + rule.step_size") != first


def test_a_class_is_not_taken_for_a_module_where_file_names_ignore_case(monkeypatch):
    is_file = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: is_file(path.with_name(path.name.lower())))
    assert job_names._is_ours("reference.oml") and not job_names._is_ours("reference.OML")
