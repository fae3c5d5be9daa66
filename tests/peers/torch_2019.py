"""OML as first published, in everyday PyTorch. Nothing here comes from `reference`."""

import torch
from torch.nn import functional

from tests.peers.torch_peer import by_layer, features, linears, tensor


def meta_gradient(inputs, dtype, loss, trajectory_answers, held_out_answers, clip):
    layers, rate = linears(inputs, dtype), float(inputs["learning_rate"])
    *encoder, head = layers
    fast = [head.weight, head.bias]
    for x, y in zip(tensor(inputs["trajectory_inputs"], dtype), trajectory_answers, strict=True):
        inner = loss(functional.linear(features(encoder, x), *fast), y)
        grads = torch.autograd.grad(inner, fast, create_graph=True)
        grads = [grad.clamp(-clip, clip) for grad in grads] if clip else grads
        fast = [parameter - rate * grad for parameter, grad in zip(fast, grads, strict=True)]
    held_out = features(encoder, tensor(inputs["held_out_inputs"], dtype))
    outer = loss(functional.linear(held_out, *fast), held_out_answers)
    outer.backward()
    return {"loss": outer} | by_layer(layers, "grad", lambda parameter: parameter.grad)


def squared_error(outputs, targets):
    return ((outputs - targets) ** 2).sum(1).mean()


def oml_2019(inputs, dtype=torch.float32, clip=None):
    targets = (tensor(inputs[f"{part}_targets"], dtype) for part in ("trajectory", "held_out"))
    return meta_gradient(inputs, dtype, squared_error, *targets, clip)


def oml_2019_classes(inputs, dtype=torch.float32, clip=None):
    labels = (tensor(inputs[f"{part}_labels"], torch.long) for part in ("trajectory", "held_out"))
    return meta_gradient(inputs, dtype, functional.cross_entropy, *labels, clip)
