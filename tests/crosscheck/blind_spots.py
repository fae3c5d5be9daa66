"""List the wrong variants that pass in each format: `python -m tests.crosscheck.blind_spots`."""

import numpy as np

from reference import crosscheck
from reference.crosscheck import answer_key
from reference.crosscheck.families import find
from reference.crosscheck.guesses import Evidence
from reference.crosscheck.operation import SMALL


def missed(operation, precision):
    """The slips that no small case of seed 0 rejects."""
    cases = crosscheck.cases(operation.name, precision=precision)
    keys = [answer_key.measure(operation, case) for case in cases if case.size < SMALL]
    for slip in operation.slips:
        outputs = (Evidence(s, operation.wrong(s.case.inputs, frozenset([slip]))) for s in keys)
        if not any(item.wrong(precision) for item in outputs):
            yield slip


if __name__ == "__main__":
    np.seterr(all="ignore")
    for precision in ("float32", "tf32", "bfloat16"):
        for operation in map(find, crosscheck.OPERATIONS):
            slips = list(missed(operation, precision))
            print(precision, operation.name, f"{len(slips)} of {len(operation.slips)} pass", *slips)
