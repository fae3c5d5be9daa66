"""The continual-learning operations in everyday PyTorch. Nothing here comes from `reference`."""

import torch
from scipy.optimize import lsq_linear
from torch.nn import functional

from tests.peers.torch_peer import by_layer, linears, tensor


def predict(parameters, hidden):
    *pairs, last = zip(parameters[::2], parameters[1::2], strict=True)
    for weight, bias in pairs:
        hidden = functional.linear(hidden, weight, bias).relu()
    return functional.linear(hidden, *last)


def ewc_fisher(inputs, dtype=torch.float32):
    layers, batch = linears(inputs, dtype), tensor(inputs["inputs"], dtype)
    parameters = list(layers.parameters())
    fisher = {parameter: torch.zeros_like(parameter) for parameter in parameters}
    for sample in batch:
        for log_p in predict(parameters, sample[None])[0].log_softmax(0):
            grads = torch.autograd.grad(log_p, parameters, retain_graph=True)
            for parameter, grad in zip(parameters, grads, strict=True):
                fisher[parameter] += log_p.detach().exp() * grad**2 / len(batch)
    return by_layer(layers, "fisher", fisher.get)


def ewc_penalty(inputs, dtype=torch.float32):
    x = {name: tensor(array, dtype) for name, array in inputs.items()}
    parameters, anchors = x["parameters"].requires_grad_(), x["anchors"]
    penalty = x["strength"] / 2 * (x["fishers"] * (parameters - anchors) ** 2).sum()
    penalty.backward()
    return {"penalty": penalty, "gradient": parameters.grad}


def gem_projection(inputs, dtype=torch.float32):
    gradient, memories = (tensor(inputs[name], dtype) for name in ("gradient", "memory_gradients"))
    overlaps = memories @ gradient
    if (overlaps >= 0).all():
        return {"projected": gradient}
    gram = (memories @ memories.T).double() + float(inputs["ridge"]) * torch.eye(len(memories))
    root = torch.linalg.cholesky(gram)
    goal = -torch.linalg.solve(root, overlaps.double())
    v = lsq_linear(root.T.numpy(), goal.numpy(), (inputs["margin"], torch.inf), "bvls", 1e-14).x
    return {"projected": gradient + tensor(v, dtype) @ memories}


def vtrace(inputs, dtype=torch.float32):
    x = {name: tensor(array, dtype) for name, array in inputs.items()}
    values, rewards, discounts = x["values"], x["rewards"], x["discounts"]
    rho, c = x["ratios"].clamp(max=x["max_rho"]), x["ratios"].clamp(max=x["max_c"])
    deltas = rho * (rewards + discounts * values[1:] - values[:-1])
    sums = [torch.zeros((), dtype=dtype)]
    for delta, trace in zip(deltas.flip(0), (discounts * c).flip(0), strict=True):
        sums.append(delta + trace * sums[-1])
    targets = values + torch.stack(sums[::-1])
    advantages = rho * (rewards + discounts * targets[1:] - values[:-1])
    return {"targets": targets[:-1], "advantages": advantages}


def vtrace_episodes(inputs, dtype=torch.float32):
    x = {name: tensor(array, dtype) for name, array in inputs.items()}
    alive, goes_on = 1 - x["terminated"], (1 - x["terminated"]) * (1 - x["truncated"])
    weights, cuts = (torch.minimum(x["ratios"], x[name]) for name in ("max_rho", "max_c"))
    errors = x["rewards"] + x["discount"] * alive * x["next_values"] - x["values"]
    correction, targets, advantages = 0, [], []
    for t in reversed(range(len(errors))):
        later = x["discount"] * goes_on[t] * correction
        correction = weights[t] * errors[t] + cuts[t] * later
        targets.insert(0, x["values"][t] + correction)
        advantages.insert(0, weights[t] * (errors[t] + later))
    return {"targets": targets, "advantages": advantages}


def maml_gradient(inputs, dtype=torch.float32):
    def loss(parameters, part):
        x, y = (tensor(inputs[f"{part}_{name}"], dtype) for name in ("inputs", "targets"))
        return ((predict(parameters, x) - y) ** 2).sum(1).mean()

    layers, rate = linears(inputs, dtype), float(inputs["learning_rate"])
    fast = list(layers.parameters())
    for _ in range(int(inputs["k"])):
        grads = torch.autograd.grad(loss(fast, "train"), fast, create_graph=True)
        fast = [parameter - rate * grad for parameter, grad in zip(fast, grads, strict=True)]
    (outer := loss(fast, "validation")).backward()
    return {"loss": outer} | by_layer(layers, "grad", lambda parameter: parameter.grad)
