"""Every operation, by name."""

from reference.crosscheck import baselines, kernels, learners, meta_learning, survey
from reference.crosscheck.operation import Operation
from reference.runtime import checks

THESIS = (
    kernels.MLP, kernels.PLN_STEP, kernels.WINDOW, kernels.WINDOW_CLIPPED, kernels.ADAM,
    learners.OML_OPERATION, learners.LWB_OPERATION,
    kernels.ADAM_RESUMED, baselines.ONLINE_SGD, baselines.ER_RLN,
)  # fmt: skip
SURVEY = (
    survey.EWC_FISHER, survey.EWC_PENALTY, survey.GEM_PROJECTION, survey.VTRACE,
    meta_learning.MAML_GRADIENT, survey.VTRACE_EPISODES, meta_learning.OML_2019,
    meta_learning.OML_2019_CLASSES,
)  # fmt: skip
_ALL = (*THESIS, *SURVEY)
OPERATIONS = tuple(operation.name for operation in _ALL)


def find(name: str) -> Operation:
    """The operation of this name, or a ValueError that lists them all."""
    return _ALL[OPERATIONS.index(checks.choice("operation", name, OPERATIONS))]
