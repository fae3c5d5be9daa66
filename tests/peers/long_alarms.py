"""Count false alarms on long streams of sines: `python -m tests.peers.long_alarms`.

Each seed's horizon is found once and shared by all peers, which `check` would not do.
"""

import argparse
from unittest import mock

import numpy as np
import torch

from reference import crosscheck
from reference.crosscheck import diagnosis, horizon, options, results, verdict
from reference.crosscheck.cli import integers
from tests.crosscheck.long_streams import LEARNERS, sines
from tests.peers import jax_peer, torch_formats

HEADER = "Operation", "Checks", "False alarms", "No verdict", "Largest share", "Steps judged"


def peers(name, wanted):
    """The right float32 programs for an operation."""
    found = {
        "numpy": crosscheck.specification(name, dtype="float32"),
        "torch": torch_formats.candidate(name),
        "jax": getattr(jax_peer, name, None),
    }
    return [found[library] for library in wanted if found[library]]


def measure(name, args):
    """Print an operation's row, and return its number of false alarms."""
    operation, candidates, reports, steps = options.adapted(name), peers(name, args.peers), [], []
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        sizes = args.functions, args.widths, args.k
        inputs = sines(name, args.steps, seed, *sizes, args.rate, args.beta2)
        case = options.own_case(operation, inputs)
        plan = horizon.plan(operation, case, "float32")
        steps.append(horizon.steps_of(plan.of_predictions.case))
        with (
            mock.patch.object(horizon, "plan", return_value=plan),
            mock.patch.object(diagnosis, "unseen", return_value=[]),
        ):
            for candidate in candidates:
                obtain = results.runner(candidate)
                reports.append(verdict.judge(obtain, operation, [case], "float32"))
    statuses = [report.rows[0].status for report in reports]
    share = max((report.rows[0].share for report in reports if report.passed), default=np.nan)
    judged = f"{min(steps):,} to {max(steps):,}, median {np.median(steps):,.0f}"
    counts = len(reports), statuses.count("failed"), statuses.count("skipped")
    print_row(f"`{name}`", *counts, f"{share:.2f}", judged)
    return statuses.count("failed")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=LEARNERS)
    parser.add_argument("--peers", nargs="+", default=["numpy", "torch", "jax"])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--functions", type=int, default=10)
    parser.add_argument("--widths", type=integers, default=(64,) * 3)
    parser.add_argument("--k", type=int, default=25)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--beta2", type=float, default=0.99)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print_row(*HEADER)
    return int(sum(measure(name, args) for name in args.operations) > 0)


if __name__ == "__main__":
    raise SystemExit(main())
