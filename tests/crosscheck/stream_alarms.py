"""Count `check_stream`'s false alarms: `python -m tests.crosscheck.stream_alarms SEEDS`."""

import sys
from functools import partial

from reference import crosscheck
from reference.runtime.streams import OnlineSineRegression, TenStateRing

STREAMS = [
    ("osr", partial(OnlineSineRegression, 10), 30_000),
    ("osr", partial(OnlineSineRegression, 50), 10_000),
    ("ten_state", TenStateRing, 2_000),
]

if __name__ == "__main__":
    for process, make, steps in STREAMS:
        streams = (make(rng=seed).take(steps) for seed in range(int(sys.argv[1])))
        failed = [crosscheck.check_stream(*stream, process).failed for stream in streams]
        print(
            process,
            f"{steps:,} steps:",
            sum(map(bool, failed)),
            "of",
            len(failed),
            *filter(None, failed),
        )
