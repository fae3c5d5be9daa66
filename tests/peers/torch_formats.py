"""The PyTorch peers in every format, with TF32 imitated so that no GPU is needed."""

from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.peers import torch_2019, torch_baselines, torch_peer, torch_survey


class TensorCores(TorchDispatchMode):
    """Round both factors of every matrix product to 11 bits, forward and backward."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            factors = [((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(x.dtype) for x in args[-2:]]
            args = *args[:-2], *factors
        return func(*args, **(kwargs or {}))


def module_of(operation):
    modules = torch_peer, torch_survey, torch_baselines, torch_2019
    return next(module for module in modules if hasattr(module, operation))


def candidate(operation, precision="float32"):
    function = getattr(module_of(operation), operation)
    if operation.startswith("adam") and precision == "float16":  # ε underflows: keep float32 state.
        return lambda x: {name: torch.stack([*y]).half() for name, y in function(x).items()}
    if precision != "tf32":
        return partial(function, dtype=getattr(torch, precision))

    def on_tensor_cores(inputs):
        with TensorCores():
            return function(inputs)

    return on_tensor_cores
