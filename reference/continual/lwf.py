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
    """The gradient in z of  −(1/k) Σ q · log p,  which is  (p − q) / (k T).

    p = softmax(z / T) is the student and q = softmax(z_old / T) the teacher, each (k, classes).
    """
    student, teacher = losses.softmax(logits / temperature), losses.softmax(recorded / temperature)
    return (student - teacher) / (len(logits) * temperature)


@dataclass(eq=False, kw_only=True)
class LwF(FineTuning):
    """Descends the new task's loss plus λ times each old head's distillation loss, with no T²."""

    strength: float = adjustable(1.0, checks.number)
    temperature: float = adjustable(2.0, checks.positive)

    def train(self, task: Examples) -> None:
        recorded = predictor.outputs(self.network, task.inputs)
        for rows in self.batches(len(task.labels)):
            gradient = self.gradient(task.take(rows), recorded[rows])
            self.descend(self.network.flat, gradient, self.moments)

    def gradient(self, batch: Examples, recorded: Array) -> Array:
        """Of the whole loss, given the logits that the old network gave this batch."""
        activations = predictor.forward(self.network, batch.inputs)
        logits = activations[-1]
        grad_logits = self.logit_gradient(logits, batch)
        for head in self.old_heads():
            pull = distillation_gradient(logits[:, head], recorded[:, head], self.temperature)
            grad_logits[:, head] += self.strength * pull
        return predictor.backward(self.network, activations, grad_logits)

    def old_heads(self) -> Array:
        """The classes of each earlier task, or of them all together if they share one head."""
        old = self.classes[:-1]
        return old if self.separate_heads or not len(old) else np.any(old, axis=0, keepdims=True)
