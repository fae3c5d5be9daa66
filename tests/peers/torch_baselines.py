"""Online-SGD and ER-RLN in everyday PyTorch. Nothing here comes from `reference`."""

import torch
from torch import nn

from tests.peers.torch_peer import (
    OnlineHeadLearner,
    by_layer,
    features,
    linears,
    make_adam,
    stream,
    tensor,
)


def online_sgd(inputs, dtype=torch.float32):
    layers, head = linears(inputs, dtype), nn.Parameter(tensor(inputs["head"], dtype))
    optimizer, predictions = make_adam([head, *layers.parameters()], inputs), []
    for state, target in zip(*stream(inputs, dtype), strict=True):
        predictions.append(features(layers, state) @ head)
        optimizer.zero_grad()
        ((predictions[-1] - target) ** 2 + float(inputs["l1"]) * head.abs().sum()).backward()
        optimizer.step()
    outputs = {"predictions": predictions, "next_head": head}
    return outputs | by_layer(layers, "next", lambda parameter: parameter)


def er_rln(inputs, dtype=torch.float32):
    model, k, predictions = OnlineHeadLearner(inputs, dtype, logarithmic=True), int(inputs["k"]), []
    of_rule, of_network = (make_adam(x, inputs) for x in ([model.rule], model.linears.parameters()))
    states, targets = stream(inputs, dtype)
    for i, replay in enumerate(torch.tensor(inputs["replay_indices"]).long()):
        predicted, loss = model(states[i * k : (i + 1) * k], targets[i * k : (i + 1) * k])
        predictions.append(predicted)
        of_rule.zero_grad()
        loss.backward()
        of_rule.step()
        for batch in replay:
            errors = features(model.linears, states[batch]) @ model.head - targets[batch]
            of_network.zero_grad()
            errors.square().mean().backward()
            of_network.step()
    return {"predictions": torch.cat(predictions)} | model.state()
