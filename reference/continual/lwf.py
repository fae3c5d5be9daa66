"""Learning without forgetting (Li and Hoiem 2016).

No old data is kept. On the new task's inputs, each old head is asked to go on answering as it did
before this task began. The paper's warm-up of the new head is left out.
"""

from dataclasses import dataclass

import numpy as np

from reference.backend import Array
from reference.continual import losses, predictor
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples
from reference.runtime import checks
from reference.runtime.settings import adjustable


def distillation_gradient(logits: Array, recorded: Array, temperature: float) -> Array:
    """The gradient in z of  D = −(1/k) Σ q · log p,  which is  (p − q) / (k T).

    p = softmax(z / T) is the student and q = softmax(z_old / T) the teacher, each (k, classes).
    """
    student, teacher = losses.softmax(logits / temperature), losses.softmax(recorded / temperature)
    return (student - teacher) / (len(logits) * temperature)


@dataclass(eq=False, kw_only=True)
class LwF(FineTuning):
    """Descends the new task's loss L and the distillation losses D, with λ for `strength`.

    With separate heads the loss is Li and Hoiem's:  L + λ Σ D,  over the old heads. With one head
    it is van de Ven and Tolias's (2018), on task t with C classes so far:

        L / t + (1 − 1/t) λ T² D / C.

    There the student's softmax covers all C, and the teacher gives the new ones a probability of
    0. Without `distil_all`, the old classes are one of Li and Hoiem's heads, so nothing keeps
    the new classes' logits below theirs.
    """

    strength: float = adjustable(1.0, checks.number)
    temperature: float = adjustable(2.0, checks.positive)
    distil_all: bool = adjustable(True, checks.flag, former=False)

    def train(self, task: Examples) -> None:
        recorded = predictor.outputs(self.network, task.inputs)
        for rows in self.batches(len(task.labels)):
            gradient = self.gradient(task.take(rows), recorded[rows])
            self.descend(self.network.flat, gradient, self.moments)

    def gradient(self, batch: Examples, recorded: Array) -> Array:
        """Of the whole loss, given the logits that the old network gave this batch."""
        activations = predictor.forward(self.network, batch.inputs)
        logits, t = activations[-1], len(self.classes)
        old, seen = np.any(self.classes[:-1], axis=0), np.any(self.classes, axis=0)
        grad_logits = self.logit_gradient(logits, batch)

        def pull(student: Array, teacher: Array) -> Array:
            restricted = losses.restrict(logits, student), losses.restrict(recorded, teacher)
            return self.strength * distillation_gradient(*restricted, self.temperature)

        if self.separate_heads or t == 1:
            for head in self.classes[:-1]:
                grad_logits += pull(head, head)
        elif self.distil_all:
            weight = (1 - 1 / t) * self.temperature**2 / int(seen.sum())
            grad_logits = grad_logits / t + weight * pull(seen, old)
        else:
            grad_logits += pull(old, old)
        return predictor.backward(self.network, activations, grad_logits)
