"""A window of the normalised rule for `autograd`: one head and one sample at a time."""

import autograd.numpy as np


def window(phi, heads, states, targets, weights, softmax):
    """The loss, the predictions (m, k, c) and the last heads, for φ = (layers, step sizes).

    The step sizes, (k, m, d), and the weights, (k, m), differ from step to step.
    """
    layers, step_sizes = phi
    loss, predictions, last_heads = 0.0, [], []
    for j, head in enumerate(heads):
        predictions.append([])
        for t, (state, target) in enumerate(zip(states, targets, strict=True)):
            hidden, gamma, weight = state, step_sizes[t, j], weights[t, j]
            for matrix, bias in layers:
                hidden = np.maximum(np.dot(hidden, matrix) + bias, 0)
            r = np.concatenate([np.ones(1), state, hidden])
            output = np.dot(head, r)
            if softmax:
                output = np.exp(output) / np.sum(np.exp(output))
                loss = loss - weight * np.sum(target * np.log(output))
            else:
                loss = loss + weight * np.sum((output - target) ** 2) / 2
            predictions[-1].append(output)
            head = head - np.outer(output - target, r) * gamma / (1 + np.sum(gamma * r**2))
        last_heads.append(head)
    return loss, predictions, last_heads
