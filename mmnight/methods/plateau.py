"""Deciding that a training loss has stopped falling."""

from dataclasses import dataclass


@dataclass
class Plateau:
    """Watches the mean loss of each `window` steps.

    The loss has stopped falling when `patience` windows in a row fail to beat the best one by the share
    `min_gain`. With windows of mean 1.0, 0.8, 0.795 and the defaults, that is after the third.
    """

    window: int
    min_gain: float = 0.01
    patience: int = 1
    total: float = 0
    steps: int = 0
    best: float | None = None
    failures: int = 0

    def reached(self, loss: float) -> bool:
        """Take one step's loss."""
        self.total += loss
        self.steps += 1
        if self.steps == self.window:
            mean, self.total, self.steps = self.total / self.window, 0, 0
            if self.best is None or mean < self.best * (1 - self.min_gain):
                self.best, self.failures = mean, 0
            else:
                self.failures += 1
        return self.failures >= self.patience
