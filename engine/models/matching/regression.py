"""The regression on the labelled texts: kernel ridge regression, its kernels' weights, and the stacking on top."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from topotext.engine.models.matching import stacking
from topotext.engine.models.matching.features import Featurizer
from topotext.engine.models.matching.ridge import INTERCEPT, KernelWeights, nystrom_coefficients
from topotext.engine.models.matching.stacking import Head, Stacker, combine
from topotext.engine.scoring.metrics import log_loss


@dataclass
class Regression:
    featurizer: Featurizer
    first_weights: Sequence[float]
    features: np.ndarray
    targets: np.ndarray
    is_name: np.ndarray
    names: tuple[np.ndarray, np.ndarray]
    """The `name_scorer` of the text's vector, with which the features begin."""
    stacker: Stacker

    def __post_init__(self) -> None:
        blocks = (self.features[:, columns] for columns in self.featurizer.blocks.values())
        kernels = np.array([block @ block.T for block in blocks])
        self.ridge = KernelWeights(kernels, self.first_weights, self.stacker.centred(self.targets), self.is_name)
        self._name_scores = self.name_scores(self.features)
        self.stacking_coefficients = self.stacker.fit(
            self.held_out(), self.targets[~self.is_name], self.stacker.prior()
        )

    @property
    def column_weights(self) -> np.ndarray:
        return self.featurizer.by_column(self.ridge.weights)

    def name_scores(self, features: np.ndarray) -> np.ndarray:
        return features[:, : len(self.names[0])] @ self.names[0] + self.names[1]

    def head(self) -> Head:
        return self.stacker.head(self.stacking_coefficients, self.held_out(), self.targets[~self.is_name])

    def held_out(self) -> np.ndarray:
        """The stacking's inputs for each labelled text, left out in turn."""
        return self.stacker.inputs(self.ridge.solution.held_out_scores, self._name_scores)[:, ~self.is_name]

    def step(self, remaining: float) -> float:
        """One step on the kernels' weights, and the stacking again. Returns the leave-one-out loss."""
        stacker, targets, errors = self.stacker, self.targets[~self.is_name], np.zeros_like(self.targets)
        errors[~self.is_name] = stacker.errors(combine(self.stacking_coefficients, self.held_out()), targets)
        self.ridge.step(self.stacking_coefficients[stacking.RIDGE] * errors, remaining)
        held_out = self.held_out()
        self.stacking_coefficients = stacker.fit(held_out, targets, stacker.prior(), self.stacking_coefficients)
        probabilities = stacker.probabilities(combine(self.stacking_coefficients, held_out))
        return log_loss(probabilities, targets if stacker.multi_label else targets.argmax(1))

    def coefficients_for(self, batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
        """The ridge's, for more rows than its own. A batch has their features and targets, and which are names."""
        scaled = self.features * self.column_weights
        rows = (
            (features @ scaled.T + INTERCEPT, self.stacker.centred(targets), self.ridge.ridge(is_name))
            for features, targets, is_name in batches
        )
        return nystrom_coefficients(self.ridge.kernel(), rows)

    def linear(self, coefficients: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias that give the stacked logits straight from the features."""
        coefficients = self.ridge.solution.coefficients if coefficients is None else coefficients
        ridge = self.column_weights[:, None] * (self.features.T @ coefficients)
        head, names = self.head(), np.zeros_like(ridge)
        names[: len(self.names[0])] = self.names[0]
        return head(ridge, names, has_bias=False), head(INTERCEPT * coefficients.sum(0), self.names[1])

    def learned(self) -> dict[str, float]:
        shares = self.ridge.weights / self.ridge.weights.sum()
        facts = {f"{name}_weight": share for name, share in zip(self.featurizer.kernels, shares, strict=True)}
        return facts | {
            "names_weight": self.stacking_coefficients[stacking.NAMES]
            / max(self.stacking_coefficients[stacking.RIDGE], 1e-6)
        }
