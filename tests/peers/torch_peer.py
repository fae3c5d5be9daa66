"""The thesis's operations in everyday PyTorch. Nothing here comes from `reference`."""

import copy

import torch
from torch import nn


def tensor(array, dtype):
    return torch.tensor(array, dtype=dtype)


class OnlineHeadLearner(nn.Module):
    """A ReLU network, and a linear head that learns at every step."""

    def __init__(self, inputs, dtype, logarithmic=False):
        super().__init__()
        self.linears = linears(inputs, dtype)
        rule = torch.stack([tensor(inputs["step_size"], dtype), tensor(inputs["l1"], dtype)])
        self.rule = nn.Parameter(rule.log() if logarithmic else rule)
        self.logarithmic, self.clip = logarithmic, inputs.get("clip")
        self.head = tensor(inputs["head"], dtype)

    def step_size_and_l1(self):
        return self.rule.exp() if self.logarithmic else self.rule

    def forward(self, states, targets):
        step_size, l1 = self.step_size_and_l1()
        head, predictions = self.head.detach().requires_grad_(), []
        for feature, target in zip(features(self.linears, states), targets, strict=True):
            prediction = feature @ head
            (grad,) = torch.autograd.grad((prediction - target) ** 2, head, create_graph=True)
            if self.clip is not None:
                grad = grad.clamp(-float(self.clip), float(self.clip))
            head = head - step_size * (grad + l1 * head.sign())
            predictions.append(prediction)
        self.head, predictions = head.detach(), torch.stack(predictions)
        return predictions, ((predictions - targets) ** 2).sum()

    def state(self):
        step_size, l1 = self.step_size_and_l1()
        rule = {"next_head": self.head, "next_step_size": step_size, "next_l1": l1}
        return rule | by_layer(self.linears, "next", lambda parameter: parameter)


def linears(inputs, dtype):
    layers = nn.ModuleList()
    while (weight := inputs.get(f"weight_{len(layers)}")) is not None:
        layer = nn.Linear(*weight.shape, device="meta")
        layer.weight = nn.Parameter(tensor(weight, dtype).T.contiguous())
        layer.bias = nn.Parameter(tensor(inputs[f"bias_{len(layers)}"], dtype))
        layers.append(layer)
    return layers


def features(layers, hidden):
    for layer in layers:
        hidden = layer(hidden).relu()
    return hidden


def by_layer(layers, prefix, get):
    weights = {f"{prefix}_weight_{i}": get(layer.weight).T for i, layer in enumerate(layers)}
    return weights | {f"{prefix}_bias_{i}": get(layer.bias) for i, layer in enumerate(layers)}


def stream(inputs, dtype):
    return tensor(inputs["states"], dtype), tensor(inputs["targets"], dtype)


def make_adam(parameters, inputs):
    betas = float(inputs["beta1"]), float(inputs["beta2"])
    rate = float(inputs.get("learning_rate", 0))
    return torch.optim.Adam(parameters, rate, betas, float(inputs["epsilon"]))


def mlp(inputs, dtype=torch.float32):
    layers = linears(inputs, dtype)
    result = features(layers, tensor(inputs["states"], dtype))
    result.backward(tensor(inputs["grad_features"], dtype))
    return {"features": result} | by_layer(layers, "grad", lambda parameter: parameter.grad)


def pln_step(inputs, dtype=torch.float32):
    x = {name: tensor(array, dtype) for name, array in inputs.items()}
    head = x["head"].requires_grad_()
    prediction = x["features"] @ head
    ((prediction - x["target"]) ** 2 + (x["l1"] * head.abs()).sum()).backward()
    return {"prediction": prediction, "next_head": head - x["step_size"] * head.grad}


def window(inputs, dtype=torch.float32):
    model = OnlineHeadLearner(inputs, dtype)
    predictions, loss = model(*stream(inputs, dtype))
    loss.backward()
    grad_rule = torch.zeros_like(model.rule) if model.rule.grad is None else model.rule.grad
    outputs = {"predictions": predictions, "loss": loss, "next_head": model.head}
    outputs |= {"grad_step_size": grad_rule[0], "grad_l1": grad_rule[1]}
    return outputs | by_layer(model.linears, "grad", lambda parameter: parameter.grad)


window_clipped = window


def adam(inputs, dtype=torch.float32):
    parameters, path = nn.Parameter(tensor(inputs["parameters"], dtype)), []
    optimizer = make_adam([parameters], inputs)
    for gradient in tensor(inputs["gradients"], dtype):
        parameters.grad = gradient
        optimizer.step()
        path.append(parameters.detach().clone())
    return {"next_parameters": path}


def adam_resumed(inputs, dtype=torch.float32):
    theta, thetas = nn.Parameter(tensor(inputs["parameters"], dtype)), []
    resumed = make_adam([theta], inputs)
    resumed.state[theta] = state = {
        "step": torch.tensor(float(inputs["step"])),
        "exp_avg": tensor(inputs["first_moment"], dtype),
        "exp_avg_sq": tensor(inputs["second_moment"], dtype),
    }
    for theta.grad in tensor(inputs["gradients"], dtype):
        resumed.step()
        thetas.append(theta.detach().clone())
    moments = {"next_first_moment": state["exp_avg"], "next_second_moment": state["exp_avg_sq"]}
    return {"next_parameters": thetas} | moments


def oml(inputs, dtype=torch.float32):
    model, k, predictions = OnlineHeadLearner(inputs, dtype, logarithmic=True), int(inputs["k"]), []
    optimizer = make_adam(model.parameters(), inputs)
    for states, targets in zip(*(x.split(k) for x in stream(inputs, dtype)), strict=True):
        predicted, loss = model(states, targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        predictions.append(predicted)
    return {"predictions": torch.cat(predictions)} | model.state()


def lwb(inputs, dtype=torch.float32):
    model, k, m = (
        OnlineHeadLearner(inputs, dtype, logarithmic=True),
        int(inputs["k"]),
        int(inputs["m"]),
    )
    optimizer, predictions, accepted = make_adam(model.parameters(), inputs), [], []
    cycles = (x.split(k + m) for x in stream(inputs, dtype))
    for rate, states, targets in zip(inputs["learning_rates"], *cycles, strict=True):
        proposal, proposal_optimizer = copy.deepcopy((model, optimizer))
        tracked, loss = proposal(states[:k], targets[:k])
        model.head = proposal.head
        proposal_optimizer.zero_grad()
        loss.backward()
        proposal_optimizer.param_groups[0]["lr"] = rate
        proposal_optimizer.step()
        old, old_loss = model(states[k:], targets[k:])
        _, new_loss = proposal(states[k:], targets[k:])
        predictions += [tracked, old]
        accepted.append(new_loss < old_loss)
        if accepted[-1]:
            model, optimizer = proposal, proposal_optimizer
    return {"predictions": torch.cat(predictions), "accepted": accepted} | model.state()
