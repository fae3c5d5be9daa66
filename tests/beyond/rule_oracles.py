"""Each rule written again for `autograd`, for one run, sharing no code with the package."""

import autograd.numpy as anp
from autograd.tracer import getval


def descent(theta, memory, s, r, y):
    w = memory["head"]
    prediction = anp.sum(w * r)
    pull = 2 * (prediction - y) * r + anp.exp(theta["log_l1"]) * anp.sign(getval(w))
    return prediction, {"head": w - anp.exp(theta["log_step_size"]) * pull}


def idbd(theta, memory, s, x, y):
    """With Sutton's sign, δ = y − ŷ."""
    prediction = anp.sum(memory["head"] * x)
    delta = y - prediction
    beta = memory["beta"] + anp.exp(theta["log_mu"]) * delta * x * memory["h"]
    alpha = anp.exp(beta)
    leak = 1 - alpha * x**2
    h = memory["h"] * anp.where(leak > 0, leak, 0) + alpha * delta * x
    return prediction, {"head": memory["head"] + alpha * delta * x, "beta": beta, "h": h}


def keyed(theta, memory, s, r, y, resets=True):
    noise, tolerance = anp.exp(theta["log_noise"][0, 0]), anp.exp(theta["log_tolerance"][0, 0])
    key = anp.dot(s, theta["address"])
    key = key / anp.sqrt(anp.sum(key**2) + 1e-6)
    offset, b = anp.dot(r, theta["readout"][:, 0]), anp.dot(r, theta["readout"][:, 1:])
    m, stored = len(b), anp.dot(key, memory["slots"])
    eye = anp.eye(m)
    mean, root = stored[:m], eye + anp.reshape(stored[m:], (m, m)).T
    prediction = offset + anp.dot(mean, b)
    variance = noise + anp.dot(b, anp.dot(anp.dot(root, root.T), b))
    surprise = (prediction - y) ** 2 / variance if resets else 1
    forgotten = surprise / (surprise + tolerance)
    mean, root = (1 - forgotten) * mean, (1 - forgotten) * root + forgotten * eye
    f = anp.dot(root.T, b)
    a = 1 / (anp.dot(f, f) + noise)
    mean = mean + a * anp.dot(root, f) * (y - offset - anp.dot(mean, b))
    root = anp.dot(root, eye - a / (1 + anp.sqrt(a * noise)) * anp.outer(f, f))
    new = anp.concatenate([mean, anp.ravel((root - eye).T)])
    return prediction, {"slots": memory["slots"] + anp.outer(key, new - stored)}


def window(step, phi, memory, states, targets, scale=1.0, huber=None):
    """The loss, the predictions and the last memory, a sample at a time. phi is (layers, θ)."""
    loss, predictions = 0, []
    for s, y in zip(states, targets, strict=True):
        r = s
        for weight, bias in phi[0]:
            r = anp.dot(r, weight) + bias
            r = anp.where(r > 0, r, 0)
        prediction, memory = step(phi[1], memory, s / scale, r, y)
        square = (prediction - y) ** 2
        loss += square if huber is None else 2 * huber**2 * (anp.sqrt(1 + square / huber**2) - 1)
        predictions.append(prediction)
    return loss, predictions, memory
