"""The thesis's learners in JAX, for the benchmark: jit, scan over windows, donated buffers.

The head's loop is a scan, or with `unroll`, written out step by step. Which is faster depends on
the device, so the benchmark times both.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

jax.config.update("jax_default_matmul_precision", "highest")


def network(layers, x):
    for weight, bias in layers:
        x = jax.nn.relu(x @ weight + bias)
    return x


def track(phi, head, states, targets, unroll):
    layers, log_rule = phi
    step_size, l1 = jnp.exp(log_rule)

    def step(head, sample):
        r, y = sample
        error = r @ head - y
        return head - step_size * (2 * error * r + l1 * jnp.sign(head)), error

    head, errors = jax.lax.scan(step, head, (network(layers, states), targets), unroll=unroll)
    return errors @ errors, (head, errors + targets)


def descend(optimizer, values, moments, gradient):
    updates, moments = optimizer.update(gradient, moments)
    return optax.apply_updates(values, updates), moments


def compiled(window, carry, start):
    """`run(states, targets)` over many windows, for the runs on the first axis of `carry`."""
    single, k, draw = len(start.head) == 1, start.k, start.draws()
    carry = jax.tree.map(lambda x: jnp.array(x[0] if single else x), carry)
    scan = partial(jax.lax.scan, window)
    many = jax.jit(scan if single else jax.vmap(scan), donate_argnums=0)

    @jax.enable_x64(True)
    def run(states, targets):
        nonlocal carry
        shape = len(targets), targets.shape[1] // k, k
        pieces = states.reshape(*shape, -1), targets.reshape(shape), draw(shape[1])
        carry, predictions = many(carry, [x[0] if single else x for x in pieces])
        return np.asarray(predictions).reshape(targets.shape)

    return run


def oml(start, unroll):
    optimizer = optax.adam(start.rate)

    def window(carry, piece):
        phi, moments, head = carry
        gradient, (head, predictions) = jax.grad(track, has_aux=True)(phi, head, *piece[:2], unroll)
        return (*descend(optimizer, phi, moments, gradient), head), predictions

    phi = start.layers, start.log_rule
    return compiled(window, (phi, jax.vmap(optimizer.init)(phi), start.head), start)


def online_sgd(start, unroll):
    optimizer = optax.adam(start.rate)

    def loss(theta, state, target):
        layers, head = theta
        prediction = network(layers, state) @ head
        return jnp.sum((prediction - target) ** 2) + start.l1 * abs(head).sum(), prediction

    def step(carry, sample):
        gradient, prediction = jax.grad(loss, has_aux=True)(carry[0], *sample[:2])
        return descend(optimizer, *carry, gradient), prediction

    theta = start.layers, start.head
    return compiled(step, (theta, jax.vmap(optimizer.init)(theta)), start)


def rule_window(optimizer, unroll, carry, piece):
    """Only γ, ω and the head learn."""
    layers, log_rule, moments, head = carry
    gradient, (head, predictions) = jax.grad(track, has_aux=True)(
        (layers, log_rule), head, *piece[:2], unroll
    )
    return (layers, *descend(optimizer, log_rule, moments, gradient[1]), head), predictions


def random_rln(start, unroll):
    optimizer = optax.adam(start.rate)
    carry = start.layers, start.log_rule, jax.vmap(optimizer.init)(start.log_rule), start.head
    return compiled(partial(rule_window, optimizer, unroll), carry, start)


def er_rln(start, unroll):
    optimizer = optax.adam(start.rate)

    def window(carry, piece):
        shared, moments, buffer, place = carry
        (layers, *rest, head), predictions = rule_window(optimizer, unroll, shared, piece)
        write = partial(jax.lax.dynamic_update_slice_in_dim, start_index=place, axis=0)
        states, targets = buffer = tuple(map(write, buffer, piece[:2]))

        def replay(own, batch):
            def loss(layers):
                return jnp.mean((network(layers, states[batch]) @ head - targets[batch]) ** 2)

            return descend(optimizer, *own, jax.grad(loss)(own[0])), None

        (layers, moments), _ = jax.lax.scan(replay, (layers, moments), piece[2])
        return (
            (layers, *rest, head),
            moments,
            buffer,
            (place + start.k) % len(targets),
        ), predictions

    init = jax.vmap(optimizer.init)
    shared = start.layers, start.log_rule, init(start.log_rule), start.head
    places = np.zeros(len(start.head), int)
    return compiled(window, (shared, init(start.layers), start.buffer, places), start)


def lwb(start, unroll):
    optimizer, k = optax.scale_by_adam(), start.learner.k

    def cycle(carry, piece):
        (phi, moments, head), (states, targets, rate) = carry, piece
        gradient, (head, early) = jax.grad(track, has_aux=True)(
            phi, head, states[:k], targets[:k], unroll
        )
        updates, its_moments = optimizer.update(gradient, moments)
        proposal = jax.tree.map(lambda value, update: value - rate * update, phi, updates)
        verify = partial(track, head=head, states=states[k:], targets=targets[k:], unroll=unroll)
        (loss, (head, late)), (its_loss, (its_head, _)) = verify(phi), verify(proposal)
        choose = partial(jnp.where, its_loss < loss)
        carry = jax.tree.map(choose, (proposal, its_moments, its_head), (phi, moments, head))
        return carry, jnp.concatenate([early, late])

    phi = start.layers, start.log_rule
    return compiled(cycle, (phi, jax.vmap(optimizer.init)(phi), start.head), start)


PEERS = {"OML": oml, "OnlineSGD": online_sgd, "RandomRLN": random_rln, "ERRLN": er_rln, "LwB": lwb}
