"""Generate-and-test together with gradient descent (Javed 2020, Section 6.1.1).

The network has one hidden layer of ReLUs:  h = max(0, x U + b)  and  ŷ = h · W + c.  Descent moves
all of it, and now and then the least useful of its mature units gives way to a random one. Mahmood
and Sutton 2013 judge a unit by |W|. Continual backprop (Dohare et al. 2021) also asks how much it
varies, and how easily it could still change.

Every array's last axis is of R runs, which is far quicker than a first axis with so few units.
"""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from reference.backend import Array

DECAY, MATURITY = 0.99, 100
"""Of the running means; and the age, in steps, that a unit must pass before it may be replaced."""


def he_uniform(shape: tuple[int, ...], gain: float, rng: np.random.Generator) -> Array:
    """Weights within ±√(3 gain / fan_in), where fan_in is the first axis. A ReLU's gain is 2."""
    return np.sqrt(3 * gain / shape[0]) * rng.uniform(-1, 1, shape)


def adaptable_contribution(incoming: Array, head: Array, hidden: Array, mean: Array) -> Array:
    """Continual backprop's utility:  |W| |h − mean h| / Σᵢ |Uᵢ|."""
    return abs(head * (hidden - mean)) / abs(incoming).sum(axis=0)


@dataclass(eq=False)
class Renewing:
    """A step replaces a unit with a chance of `replacement_rate` for each that is mature."""

    n_inputs: int
    width: int
    runs: int
    rng: np.random.Generator
    _: KW_ONLY
    learning_rate: float
    replacement_rate: float = 0.0  # 0 leaves plain descent.
    continual: bool = False  # Whether it is continual backprop.
    hidden_learns: bool = True

    def __post_init__(self) -> None:
        self.incoming = he_uniform((self.n_inputs, self.width, self.runs), 2, self.rng)  # U
        self.head = he_uniform((self.width, self.runs), 1, self.rng)  # W
        self.bias, self.mean, self.utility, self.age = np.zeros((4, self.width, self.runs))
        self.offset = np.zeros(self.runs)  # c

    def step(self, inputs: Array, targets: Array) -> Array:
        """Descend the squared error of one sample, (n, R) and (R,), and return that error."""
        hidden = np.maximum(np.einsum("nr,ndr->dr", inputs, self.incoming) + self.bias, 0)
        error = np.einsum("dr,dr->r", hidden, self.head) + self.offset - targets
        move = -2 * self.learning_rate * error
        if self.hidden_learns:
            move_sums = move * self.head * (hidden > 0)
            self.incoming += inputs[:, None] * move_sums
            self.bias += move_sums
        self.head += move * hidden
        self.offset += move
        if self.replacement_rate:
            self.test(hidden)
        return error**2

    def test(self, hidden: Array) -> None:
        """Judge the units by this step's h, (d, R), and by chance replace a run's least useful."""
        self.age += 1
        seen = 1 - DECAY**self.age  # The running means start from 0, and this corrects for it.
        if self.continual:
            self.mean += (1 - DECAY) * (hidden - self.mean)
            worth = adaptable_contribution(self.incoming, self.head, hidden, self.mean / seen)
        else:
            worth = abs(self.head)
        self.utility += (1 - DECAY) * (worth - self.utility)
        mature = self.age > MATURITY
        due = self.rng.random(self.runs) < self.replacement_rate * mature.sum(axis=0)
        for run in due.nonzero()[0]:
            utility = np.where(mature[:, run], self.utility[:, run] / seen[:, run], np.inf)
            self.replace(int(utility.argmin()), run)

    def replace(self, unit: int, run: int) -> None:
        """Draw a unit again, with no say in the prediction. In continual backprop, c += W mean h.

        The authors' code has that transfer too, but clears the mean just before it.
        """
        mean = self.mean[unit, run] / (1 - DECAY ** self.age[unit, run])
        self.offset[run] += self.head[unit, run] * mean
        self.incoming[:, unit, run] = he_uniform((self.n_inputs,), 2, self.rng)
        for array in self.bias, self.head, self.mean, self.utility, self.age:
            array[unit, run] = 0
