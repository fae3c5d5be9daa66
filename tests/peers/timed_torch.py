"""The thesis's learners in PyTorch, for the benchmark. Each is called as `run` is."""

from functools import partial

import torch


def network(layers, x):
    """One run goes through nn.Linear's own kernel and layout."""
    for w, b in layers:
        x = (torch.nn.functional.linear(x, w, b) if w.ndim == 2 else torch.baddbmm(b, x, w)).relu_()
    return x


def track(features, log_rule, head, targets):
    """The errors and the last head, given each step's features."""
    step_size, l1 = log_rule.exp().unbind(-2)
    twice, decay, errors, single = 2 * step_size, step_size * l1, [], head.ndim == 1
    for r, y in zip(features, targets.unbind(-1), strict=True):
        errors.append(e := r.dot(head) - y if single else torch.linalg.vecdot(r, head) - y)
        step = (e if single else e[:, None]) * r
        head = head.addcmul(decay, head.detach().sign(), value=-1).addcmul(twice, step, value=-1)
    return torch.stack(errors, -1), head.detach()


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Peer:
    """The weights of a start, on a device. A subclass's `window` returns its errors."""

    def __init__(self, start, device="cpu", single=False):
        self.start, self.device, self.single, self.draw = start, device, single, start.draws()
        self.layers = [
            (
                self.tensor(w.swapaxes(1, 2).copy() if single else w),
                self.tensor(b if single else b[:, None]),
            )
            for w, b in start.layers
        ]
        self.weights = [p.requires_grad_() for layer in self.layers for p in layer]
        self.head = self.tensor(start.head)
        if start.log_rule is not None:
            self.log_rule = self.tensor(start.log_rule).requires_grad_()
        self.adam = partial(torch.optim.Adam, lr=start.rate, fused=True)

    def tensor(self, array):
        return torch.tensor(array[0] if self.single else array, device=self.device)

    def __call__(self, states, targets):
        k, y = self.start.k, self.tensor(targets)
        draws = self.tensor(self.draw(targets.shape[1] // k)).unbind(0 if self.single else 1)
        pieces = zip(self.tensor(states).split(k, -2), y.split(k, -1), draws, strict=True)
        errors = torch.cat([self.window(*piece).detach() for piece in pieces], -1)
        return (errors + y).cpu().numpy().reshape(targets.shape)


class OML(Peer):
    """One pass through the MLP for a whole window, unless `sample_by_sample`; fused Adam."""

    def __init__(self, start, device="cpu", sample_by_sample=False):
        super().__init__(start, device, single=len(start.head) == 1)
        self.optimizer, self.by_sample = self.adam([*self.weights, self.log_rule]), sample_by_sample

    def window(self, states, targets, _):
        through = partial(network, self.layers)
        features = map(through, states) if self.by_sample else through(states).unbind(-2)
        errors, self.head = track(features, self.log_rule, self.head, targets)
        descend(self.optimizer, errors.square().sum())
        return errors


class OnlineSGD(Peer):
    def __init__(self, start, device="cpu"):
        super().__init__(start, device, single=len(start.head) == 1)
        self.optimizer = self.adam([*self.weights, self.head.requires_grad_()])

    def window(self, states, targets, _):
        errors = (
            torch.linalg.vecdot(network(self.layers, states), self.head.unsqueeze(-2)) - targets
        )
        descend(self.optimizer, errors.square().sum() + self.start.l1 * self.head.abs().sum())
        return errors


class RandomRLN(Peer):
    def __init__(self, start, device="cpu"):
        super().__init__(start, device)
        self.rule_optimizer = self.adam([self.log_rule])

    def window(self, states, targets, _):
        with torch.no_grad():
            features = network(self.layers, states).unbind(-2)
        errors, self.head = track(features, self.log_rule, self.head, targets)
        descend(self.rule_optimizer, errors.square().sum())
        return errors


class ERRLN(RandomRLN):
    def __init__(self, start, device="cpu"):
        super().__init__(start, device)
        self.optimizer, self.place = self.adam(self.weights), 0
        self.states, self.targets = map(self.tensor, start.buffer)
        self.runs = torch.arange(len(self.head), device=device)[:, None]

    def window(self, states, targets, slots):
        errors = super().window(states, targets, None)
        rows = slice(self.place, self.place + self.start.k)
        self.states[:, rows], self.targets[:, rows] = states, targets
        self.place = rows.stop % self.targets.shape[1]
        for batch in slots.unbind(1):
            features = network(self.layers, self.states[self.runs, batch])
            missed = (
                torch.linalg.vecdot(features, self.head[:, None]) - self.targets[self.runs, batch]
            )
            descend(self.optimizer, missed.square().mean(1).sum())
        return errors


class LwB(Peer):
    """Each run has its own rate and count of steps, which `torch.optim` cannot hold."""

    def __init__(self, start, device="cpu"):
        super().__init__(start, device)
        self.phi = [*self.weights, self.log_rule]
        self.first, self.second = ([torch.zeros_like(p) for p in self.phi] for _ in range(2))
        self.count = torch.zeros_like(self.head[:, :1, None])

    def follow(self, phi, states, targets):
        layers = zip(phi[:-1:2], phi[1::2], strict=True)
        return track(network(layers, states).unbind(-2), phi[-1], self.head, targets)

    def window(self, states, targets, rates):
        k = self.start.learner.k
        early, self.head = self.follow(self.phi, states[:, :k], targets[:, :k])
        gradient = torch.autograd.grad(early.square().sum(), self.phi)
        with torch.no_grad():
            t = self.count + 1
            first = torch._foreach_lerp(self.first, gradient, 0.1)
            second = torch._foreach_lerp(self.second, torch._foreach_pow(gradient, 2), 0.001)
            size, root = rates[:, None, None] / (1 - 0.9**t), (1 - 0.999**t).sqrt()
            moves = zip(self.phi, first, second, strict=True)
            proposal = [p - size * m / (v.sqrt() / root + 1e-8) for p, m, v in moves]
            late, head = self.follow(self.phi, states[:, k:], targets[:, k:])
            its_late, its_head = self.follow(proposal, states[:, k:], targets[:, k:])
            accepted = (its_late.square().sum(1) < late.square().sum(1))[:, None]
            self.head = its_head.where(accepted, head)
            olds, news = (
                [*self.phi, *self.first, *self.second, self.count],
                [*proposal, *first, *second, t],
            )
            for old, new in zip(olds, news, strict=True):
                torch.where(accepted[..., None], new, old, out=old)
        return torch.cat([early, late], 1)


PEERS = {peer.__name__: peer for peer in (OML, OnlineSGD, RandomRLN, ERRLN, LwB)}
