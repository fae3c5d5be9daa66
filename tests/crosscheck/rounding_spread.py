"""How far rounding alone moves OML's final loss: `python -m tests.crosscheck.rounding_spread`.

Each seed runs twice, from the same weights on the same stream: in float32 and in float64.
"""

import argparse
import warnings
from itertools import count

import numpy as np
from scipy import stats

from reference import OML, OnlineSineRegression

N_FUNCTIONS = 10
SETTINGS = {"widths": (64,) * 3, "learning_rate": 1e-3, "betas": (0.9, 0.99), "max_gain": None}
PIECES = 100
LEVEL, POWER = 0.05, 0.8


def final_losses(seeds, steps, dtype):
    """Each seed's mean squared error over the last tenth of its run."""
    stream = OnlineSineRegression(N_FUNCTIONS, seeds=[(seed, 0) for seed in seeds])
    learner = OML(stream.n_inputs, **SETTINGS, dtype=dtype, seeds=[(seed, 1) for seed in seeds])
    losses = []
    for _ in range(PIECES):
        states, targets = stream.take(steps // PIECES)
        losses.append(np.mean((learner.run(states, targets) - targets) ** 2, axis=1))
    return np.mean(losses[-PIECES // 10 :], axis=0)


def seeds_needed(difference, deviation):
    """The fewest with which a two-sided t test shows this mean difference, with chance POWER."""
    for n in count(2):
        threshold = stats.t.ppf(1 - LEVEL / 2, n - 1)
        if stats.nct.sf(threshold, n - 1, difference / deviation * n**0.5) >= POWER:
            return n


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--steps", type=int, default=400_000)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "run .* overshoots")  # The thesis's rule has no guard.
    single, double = (
        final_losses(range(args.seeds), args.steps, dtype) for dtype in ("float32", "float64")
    )
    differences = single - double
    paired, unpaired = differences.std(ddof=1), 2**0.5 * single.std(ddof=1)
    print(f"Mean final loss: {single.mean():.3f} in float32, and {double.mean():.3f} in float64.")
    print(f"A seed's two runs differ with a standard deviation of {paired:.3f},", end=" ")
    print(f"and by at most {abs(differences).max():.3f}.")
    print(f"Runs of different seeds differ with a standard deviation of {unpaired:.3f}.\n")
    print("| Real difference | Seeds, with our weights and data | Seeds, with your own |")
    print("|---|---|---|")
    for share in 0.1, 0.05, 0.02, 0.01:
        needed = [seeds_needed(share * single.mean(), x) for x in (paired, unpaired)]
        print(f"| {share:.0%} | {needed[0]} | {needed[1]} |")


if __name__ == "__main__":
    main()
