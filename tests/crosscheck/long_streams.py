"""Inputs for the whole learners as a user would give them: He's weights, on the thesis's sines."""

import numpy as np

from reference import OML, OnlineSineRegression

LEARNERS = "oml", "lwb", "online_sgd", "er_rln"


def sines(operation, steps, seed=0, n_functions=3, widths=(8, 8), k=5, rate=1e-3, beta2=0.99):
    """A seed's inputs for fewer steps are a prefix of those for more. LwB has m = k."""
    stream = OnlineSineRegression(n_functions, rng=(seed, 0))
    inputs = OML(stream.n_inputs, widths=widths, biases="random", rng=(seed, 1)).get_weights()
    inputs["states"], inputs["targets"] = stream.take(steps)
    inputs = {name: x.astype(np.float32) for name, x in inputs.items()}
    inputs |= {"k": k, "learning_rate": rate, "beta1": 0.9, "beta2": beta2, "epsilon": 1e-8}
    if operation == "oml":
        inputs["cuts"] = []
    if operation == "lwb":
        inputs["m"] = k
        inputs["learning_rates"] = np.full(steps // (2 * k), inputs.pop("learning_rate"))
    if operation == "online_sgd":
        del inputs["k"], inputs["step_size"]
        inputs["l1"] = 0.01
    if operation == "er_rln":
        rng, seen = np.random.default_rng((seed, 2)), range(k, steps + 1, k)
        inputs["replay_indices"] = [rng.integers(count, size=(2, 4)) for count in seen]
    return {name: np.array(x, float) for name, x in inputs.items()}
