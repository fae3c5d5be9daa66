"""Check the tests by breaking the code: `python -m tests.mutation [MODULE ...]`."""

import argparse
import ast
import importlib
import os
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import hypothesis
import pytest

from tests.mutation.mutants import mutants
from tests.mutation.runner import Runner

ROOT = Path(__file__).resolve().parents[2]
OF_OML = "oml runtime.oml runtime.online_head"
OF_LWB = "lwb verifier runtime.lwb runtime.sequential"
TESTS = {
    "backend": "mlp pln reverse_mode",
    "mlp": "reverse_mode forward_mode model",
    "pln": "reverse_mode forward_mode",
    "window": "reverse_mode runtime.guard",
    "reverse_mode": "runtime.guard",
    "forward_mode": "reverse_mode",
    "adam": "model runtime.batch",
    "model": OF_OML,
    "oml": OF_OML,
    "baselines": "runtime.baselines",
    "verifier": OF_LWB,
    "lwb": OF_LWB,
    "proposals": OF_LWB,
    "osr": "runtime.streams interference",
    "ten_state": "runtime.streams",
    "interference": "",
    "representation": "",
    "runtime.online_head": f"{OF_OML} runtime.health runtime.checks runtime.checkpoint "
    "runtime.named_weights runtime.guard",
    "runtime.oml": "",
    "runtime.guard": "",
    "runtime.baselines": "runtime.checks runtime.checkpoint runtime.named_weights runtime.health "
    "runtime.settings",
    "runtime.lwb": f"{OF_LWB} proposals runtime.checks runtime.checkpoint runtime.windows "
    "runtime.interrupts runtime.guard runtime.settings",
    "runtime.sequential": OF_LWB,
    "runtime.batch": "",
    "beyond.kalman": "beyond.head_rule beyond.keyed_rule",
    "beyond.head_rule": "beyond.rule_oml runtime.guard",
    "beyond.gradient_rules": "beyond.head_rule beyond.rule_oml runtime.guard",
    "beyond.keyed_rule": "beyond.head_rule beyond.rule_oml",
    "beyond.recurrent": "beyond.gvf beyond.recurrent_oml",
    "beyond.gvf": "beyond.recurrent_oml runtime.guard",
}
"""The default modules. Each is judged by its own test file, and by those of the modules listed."""


def files_for(module):
    """A module's test files. One that is not listed gets all in its folder of tests/."""
    if module not in TESTS:
        return set(ROOT.joinpath("tests", *module.split(".")[:-1]).glob("test_*.py"))
    names = [name.rpartition(".") for name in (module, *TESTS[module].split())]
    files = {ROOT / "tests" / folder / f"test_{name}.py" for folder, _, name in names}
    if module.startswith(("runtime.", "beyond.")):
        files.add(ROOT / "tests/runtime/test_learner.py")
    return files


def score(runner, module, path, only):
    """Try a module's mutants, print what needs attention, and return the counts."""
    equivalents = tomllib.loads(Path(__file__).with_name("equivalents.toml").read_text("utf-8"))
    listed = {name for names in equivalents.get(module, {}).values() for name in names}
    tree, counts = ast.parse(path.read_text("utf-8")), Counter()
    for mutant in mutants(tree):
        if mutant.name in listed:
            listed.remove(mutant.name)
            counts["equivalent"] += only in mutant.name
        elif only in mutant.name:
            counts[verdict := runner.verdict(path, tree, mutant, files_for(module))] += 1
            if verdict == "survived":
                print(f"SURVIVED {module}:{mutant.node.lineno} {mutant.name}", flush=True)
    for name in sorted(name for name in listed if only in name):
        print(f"STALE {module} {name}: listed as equivalent, but gone", flush=True)
        counts["stale"] += 1
    return counts


def row(name, counts):
    kinds = [counts[kind] for kind in ("failed", "hung", "equivalent", "survived")]
    return f"| {name} | {sum(kinds)} | {' | '.join(map(str, kinds))} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument(
        "modules", nargs="*", default=list(TESTS), help="such as pln or continual.ewc"
    )
    parser.add_argument("--only", default="", help="try the mutants whose names hold this text")
    args = parser.parse_args()
    try:
        paths = {m: Path(importlib.import_module(f"reference.{m}").__file__) for m in args.modules}
    except ImportError as error:
        parser.error(str(error))
    scores = {}

    def judge(runner):
        scores.update({m: score(runner, m, path, args.only) for m, path in paths.items()})

    hypothesis.settings.register_profile(
        "mutation", max_examples=25, derandomize=True, deadline=None, database=None,
        phases=["explicit", "generate"], suppress_health_check=list(hypothesis.HealthCheck),
    )  # fmt: skip
    os.environ["HYPOTHESIS_PROFILE"] = "mutation"
    options = ["-p", "no:terminal", "-p", "no:cacheprovider", "-s", "--assert=plain"]
    options += ["-o", "addopts=--import-mode=importlib"]
    options += sorted({str(path) for module in paths for path in files_for(module)})
    with tempfile.TemporaryDirectory() as scratch:
        status = pytest.main(
            [*options, f"--basetemp={scratch}/tests"], [Runner(paths.values(), judge)]
        )
    if not scores:
        return int(status) or 2
    total = sum(scores.values(), Counter())
    print("| module | mutants | failed a test | hung | equivalent | survived |")
    print(*(row(name, counts) for name, counts in (scores | {"all": total}).items()), sep="\n")
    return int(bool(total["survived"] or total["stale"] or not total))


if __name__ == "__main__":
    raise SystemExit(main())
