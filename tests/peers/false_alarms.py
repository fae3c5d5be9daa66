"""Measure the peers' rounding errors against the tolerances: `python -m tests.peers.false_alarms`.

Each seed's cases are drawn once and shared by all peers, which `check` would not do.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import torch

from reference import crosscheck
from reference.crosscheck import answer_key, diagnosis, families, files, results, suite, verdict
from reference.crosscheck.precision import FORMATS, rank
from tests.peers import c_peer, jax_peer, torch_formats


def peers(operation, precision, cases, program, folder):
    """For each peer that has this operation and format, a function from a case to a result."""
    name = operation.name
    yield "PyTorch", results.runner(torch_formats.candidate(name, precision))
    if precision == "float32" and hasattr(jax_peer, name):
        yield "JAX", results.runner(getattr(jax_peer, name))
    if precision == "float32" and name.startswith("window"):
        files.write(folder, operation, cases, None)
        c_peer.run(program, folder)
        yield "C", partial(files.result, Path(folder, "results"))


def weakest_signal(keys):
    """Over the gradients, the least of: the most that a 0.1% error shows in any case."""
    shares = defaultdict(float)
    for item in keys:
        for name, array in item.expected.items():
            if name.startswith("grad"):
                share = 1e-3 * abs(array).max() / item.tolerance(name, "float32")
                shares[name] = max(shares[name], share)
    return min(shares.values(), default=float("inf"))


def judged_by(keys, *arguments):
    """A report from keys that are at hand, without its slow list of what a pass may hide."""
    with (
        mock.patch.object(answer_key, "keys_of", lambda _, case: keys[case.name]),
        mock.patch.object(diagnosis, "unseen", return_value=[]),
    ):
        return verdict.judge(*arguments)


def measure(operation, precision, seeds, thesis_seeds, program):
    """Print a row for each peer, and return the number of false alarms."""
    rows, alarms, signal = defaultdict(list), defaultdict(list), float("inf")
    recipes = [recipe for recipe in operation.recipes if rank(recipe.coarsest) >= rank(precision)]
    for i, seed in enumerate(seeds):
        wanted = [recipe for recipe in recipes if recipe.name != "thesis" or i < thesis_seeds]
        cases = suite.cases(replace(operation, recipes=wanted), seed, None, {})
        keys = {case.name: answer_key.keys_of(operation, case) for case in cases}
        signal = min(signal, weakest_signal(key for each in keys.values() for key in each))
        with tempfile.TemporaryDirectory() as folder:
            for peer, obtain in peers(operation, precision, cases, program, folder):
                report = judged_by(keys, obtain, operation, cases, precision)
                rows[peer] += [row for row in report.rows if row.status != "skipped"]
                alarms[peer] += [seed] * (not report.passed)
    for peer, judged in rows.items():
        worst = max(judged, key=lambda row: float("inf") if row.share is None else row.share)
        cells = operation.name, precision, peer, len(judged), len(alarms[peer])
        weakest = f"{signal:.3g}" if precision == "float32" and signal < float("inf") else ""
        notes = (
            f"{worst.share:.2f}",
            f"{worst.case}, {worst.array}",
            weakest,
            alarms[peer][:5] or "",
        )
        print("|", " | ".join(map(str, cells + notes)), "|", flush=True)
    return sum(map(len, alarms.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=crosscheck.OPERATIONS)
    parser.add_argument("--precision", nargs="+", choices=FORMATS, default=["float32"])
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--thesis-seeds", type=int, default=1000, help="seeds with that large case")
    args = parser.parse_args()
    torch.set_num_threads(1)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print("| operation | format | peer | cases | false alarms | worst share | at | 0.1% | seeds |")
    with tempfile.TemporaryDirectory() as folder:
        program = c_peer.build(folder)
        alarms = sum(
            measure(families.find(name), precision, seeds, args.thesis_seeds, program)
            for name in args.operations
            for precision in args.precision
        )
    return int(alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())
