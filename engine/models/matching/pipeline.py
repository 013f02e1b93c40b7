"""From kernels to a calibrated classifier: the regression on the labels, then what unlabelled texts add to it.

Training and the Label screen both fit this. It sees no text, only kernels and the cosines to the labels' names.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from topotext.engine.models.matching.regression import Head, Regression, centred
from topotext.engine.models.matching.self_training import SHARPNESS, SecondRegression, Unlabelled
from topotext.engine.models.matching.shares import bias_for_shares, labelled_shares, mixture_shares
from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.ridge import prefix_scores
from topotext.engine.scoring.policy import to_probabilities

_WEIGHT, _WEIGHT_SPREAD = 0.6, 0.25
"""The prior for the second regression's share of the logits."""
_MOST_ROUNDS, _ROUNDS_FROM_NAMES = 3, 8
_ALIKE = 0.3
"""Two names share their scores below about this squared distance, as a share of their squared length."""
_CURVE_POINTS = 9
_BALANCE = 0.35
"""The share of the log prior that is taken off the logits (logit adjustment; Menon et al., 2021)."""
_UNUSUAL, _SLOPE = 2.5, 2.5
"""With several labels a text, one with only a name is given from this many standard deviations above the usual."""
_FEW_TEXTS = 50
"""From names alone, the fixed threshold counts as this many unlabelled texts."""


class Fitted(NamedTuple):
    head: Head
    """Its coefficients are for the rows, and then for any unlabelled texts."""
    shares: np.ndarray | None = None
    unlabelled_weight: float = 0


class UnlabelledRows(NamedTuple):
    texts: Unlabelled
    to_rows: np.ndarray
    """The kernel from these texts to the labelled rows."""
    name_scores: np.ndarray

    def logits(self, head: Head) -> np.ndarray:
        return head(self.to_rows, self.name_scores)


@dataclass(frozen=True)
class Pipeline:
    first: Regression
    balance: bool
    unlabelled: UnlabelledRows | None = None
    folds: int = 5
    """Held-out rows decide how far the unlabelled texts count. With 0 the prior does, which is quicker."""

    def fit(self, coefficients: np.ndarray | None = None) -> Fitted:
        """With `coefficients` from thousands of labelled rows, the unlabelled texts give only their shares."""
        rows, head, unlabelled = self.first.rows, self.first.head(coefficients), self.unlabelled
        if rows.multi_label:
            if unlabelled:
                return self._fit_several(self._unusual(head, unlabelled.logits(head)), unlabelled)
            return Fitted(self._unusual(head, self.first.held_out) if rows.counts.any() else head)
        if not unlabelled:
            return Fitted(self._balanced(head))
        if not rows.counts.any():
            return _fit_names(self.first, unlabelled)
        if coefficients is None and not rows.counts.all() and rows.targets[rows.is_name].any(0).all():
            return self._with_pseudo_examples(unlabelled)
        return self._fit_one(head, unlabelled)

    def prefixes(self, kernel: np.ndarray, name_scores: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Other texts' probabilities as the ridge gets the names, and then the labelled texts in a random order."""
        rows, head = self.first.rows, self.fit().head
        order, names = np.random.default_rng(0).permutation(len(rows.is_name)), int(rows.is_name.sum())
        order = order[np.argsort(~rows.is_name[order], kind="stable")]
        sizes = np.unique(np.linspace(0, len(order) - names, _CURVE_POINTS).round().astype(int))
        gram, ridge, targets = (
            rows.kernel[np.ix_(order, order)],
            rows.ridge(rows.is_name[order]),
            self.first.solution.targets,
        )
        for size, scores in zip(
            sizes, prefix_scores(gram, ridge, targets[order], kernel[:, order], names + sizes), strict=True
        ):
            logits = self.first.ridge_factor * scores + name_scores * head.names + head.bias
            yield int(size), to_probabilities(logits, rows.multi_label)

    def _fit_one(self, head: Head, unlabelled: UnlabelledRows) -> Fitted:
        first, logits = self.first, unlabelled.logits(head)
        by_mixture = _mixture(logits - first.log_prior, unlabelled, first.rows.counts)[0]
        shares = labelled_shares(first, to_probabilities(logits, multi_label=False), by_mixture)
        head, logits, weight = self._self_trained(head.scaled(1, -first.log_prior), unlabelled, shares, _WEIGHT)
        head = head.scaled(1, np.log(shares) + bias_for_shares(logits + np.log(shares), shares))
        return Fitted(self._balanced(head), shares, weight)

    def _fit_several(self, head: Head, unlabelled: UnlabelledRows) -> Fitted:
        texts = len(unlabelled.to_rows)
        weight = 0.5 if self.first.rows.counts.any() else 0.5 * texts / (texts + 4 * _FEW_TEXTS)
        head, logits, weight = self._self_trained(head, unlabelled, np.zeros(0), weight)
        return Fitted(head, to_probabilities(logits, multi_label=True).mean(0), weight)

    def _self_trained(
        self, head: Head, unlabelled: UnlabelledRows, shares: np.ndarray, weight: float
    ) -> tuple[Head, np.ndarray, float]:
        """The head of both regressions, its logits for the unlabelled texts, and the second regression's share.

        Each fold of the labelled texts self-trains without its own labels, and stacking on those sets the share.
        """
        first, rows, texts = self.first, self.first.rows, np.flatnonzero(~self.first.rows.is_name)
        shift, weights = 0 if rows.multi_label else -first.log_prior, np.array([1 - weight, weight])
        # Each round learns from the last one's mistakes, so a model that makes many gets a single round.
        rounds = (
            _MOST_ROUNDS if rows.multi_label else int(np.clip((_MOST_ROUNDS + 1) * first.recall(), 1, _MOST_ROUNDS))
        )
        if rows.all_counts is not None:
            weights = np.array([1, 0])
        elif self.folds and len(texts):
            by_label, scores = np.argsort(first.targets.argmax(1), kind="stable"), np.zeros_like(first.held_out)
            for fold in (by_label[number :: self.folds] for number in range(min(self.folds, len(texts)))):
                without = first.head(first.solution.coefficients_without(texts[fold])).scaled(1, shift)
                second = unlabelled.texts.self_train(unlabelled.logits(without), shares, weight, rounds)
                scores[fold] = unlabelled.to_rows[:, texts[fold]].T @ second.coefficients + second.bias
            balanced = np.ones(len(texts)) if rows.multi_label else first.targets @ (1 / (first.sizes + 2))
            prior, both = np.array([weights, [_WEIGHT_SPREAD] * 2]), [first.held_out + shift, scores]
            weights = stack(both, first.targets, balanced / balanced.mean(), prior, rows.multi_label).clip([0.05, 0])
        second = unlabelled.texts.self_train(logits := unlabelled.logits(head), shares, weight, rounds)
        return *_mixed(head, logits, second, weights), weights[1] / weights.sum()

    def _with_pseudo_examples(self, unlabelled: UnlabelledRows) -> Fitted:
        """A label with only a name takes as its examples some unlabelled texts that it gets among names alone."""
        rows, names, counts = self.first.rows, np.flatnonzero(self.first.rows.is_name), self.first.rows.counts
        own = {name: getattr(rows, name)[names] for name in ("targets", "is_name", "name_scores")}
        alone = Regression(replace(rows, kernel=rows.kernel[np.ix_(names, names)], **own))
        head = _fit_names(alone, unlabelled._replace(to_rows=unlabelled.to_rows[:, names])).head
        logits = head(np.c_[unlabelled.to_rows[:, names], unlabelled.texts.kernel], unlabelled.name_scores)
        confidence, guesses, chosen = to_probabilities(logits, multi_label=False).max(1), logits.argmax(1), []
        rate = counts.sum() / max(np.count_nonzero(counts[guesses]), 1)
        for found in (np.flatnonzero(guesses == label) for label in np.flatnonzero(counts == 0)):
            likelier = found[np.argsort(-confidence[found])][: 3 * len(found) // 4]
            chosen += likelier[:: max(round(len(likelier) / min(max(rate * len(found), 1), counts.max())), 1)].tolist()
        to_rows = np.c_[unlabelled.to_rows, unlabelled.texts.kernel[:, chosen]]
        more = replace(
            rows,
            kernel=np.r_[np.c_[rows.kernel, unlabelled.to_rows[chosen].T], to_rows[chosen]],
            targets=np.r_[rows.targets, np.eye(len(counts), dtype=np.float32)[guesses[chosen]]],
            is_name=np.r_[rows.is_name, np.zeros(len(chosen), bool)],
            name_scores=np.r_[rows.name_scores, unlabelled.name_scores[chosen]],
        )
        first = Regression(more)
        fitted = replace(self, first=first)._fit_one(first.head(), unlabelled._replace(to_rows=to_rows))
        labelled, borrowed, others = np.split(fitted.head.coefficients, [len(rows.targets), len(more.targets)])
        others[chosen] += borrowed
        return fitted._replace(head=fitted.head._replace(coefficients=np.r_[labelled, others]))

    def _unusual(self, head: Head, logits: np.ndarray) -> Head:
        """Most texts lack any one label. So a label with only a name goes to those whose score is far above the
        usual, and may go to none (an empirical null; Efron, 2004)."""
        name_only, (low, usual, high) = self.first.rows.counts == 0, np.quantile(logits, (0.25, 0.5, 0.75), axis=0)
        spread = np.maximum((high - low) / 1.35, 0.03 * head.names + 1e-6)
        if name_only.all():  # A few texts say little of what is usual, so the names' own threshold still counts.
            prior = _FEW_TEXTS / (_FEW_TEXTS + len(logits))
            usual, spread = usual + prior * (-_UNUSUAL - usual), spread + prior * (1 - spread)
        factor = np.where(name_only, _SLOPE / spread, 1)
        return head.scaled(factor, name_only * (-factor * usual - _SLOPE * _UNUSUAL))

    def _balanced(self, head: Head) -> Head:
        return head.scaled(1, -_BALANCE * self.balance * self.first.log_prior)


def _fit_names(first: Regression, unlabelled: UnlabelledRows) -> Fitted:
    """With no labelled text to calibrate on, the mean confidence is how often two other views agree with the names:
    the second regression, which never saw the text's own pseudo-label, and the nearest texts."""
    from scipy.optimize import minimize_scalar

    head = first.head().scaled(1 / max(centred(unlabelled.logits(first.head())).std(), 1e-6))
    logits, weight = centred(unlabelled.logits(head)), _WEIGHT + 0.1
    shares, bias = _mixture(logits, unlabelled, np.zeros(logits.shape[1]))
    guesses = np.eye(len(shares), dtype=np.float32)[(logits - bias + np.log(shares) / SHARPNESS).argmax(1)]
    second = unlabelled.texts.self_train(logits, shares, weight, _ROUNDS_FROM_NAMES)
    head, logits = _mixed(head, logits, second, np.array([1 - weight, weight]))
    bias, own_bias = (bias_for_shares(SHARPNESS * each, shares) / SHARPNESS for each in (logits, second.held_out))
    by_regression = np.mean((second.held_out + own_bias).argmax(1) == guesses.argmax(1))
    by_neighbours = (unlabelled.texts.neighbours_mean(guesses) * guesses).sum(1).mean()
    # All three views can agree on dividing the texts of two similar names the wrong way, which is right half the time.
    kernel = first.rows.kernel
    distances = np.maximum(kernel.diagonal() + kernel.diagonal()[:, None] - 2 * kernel, 0) / kernel.diagonal().mean()
    nearest = np.sort(distances, 1)[:, 1]
    by_names = 1 - np.exp(-(nearest[(logits + bias).argmax(1)] ** 4)).mean() / 2
    agreement = min(np.sqrt(by_regression * by_neighbours), by_names, 0.97)

    def gap(scale: float) -> float:
        return abs(to_probabilities(scale * (logits + bias), multi_label=False).max(1).mean() - agreement)

    scale = minimize_scalar(gap, bounds=(0.05, 20), method="bounded", options={"xatol": 0.01}).x
    # Self-training would split the texts of two names that read alike at random, and be confident of it.
    head, alike = head.scaled(scale, scale * bias), np.exp(-((distances / _ALIKE) ** 4))
    alike /= alike.sum(0)
    return Fitted(Head(head.coefficients @ alike, head.names, head.bias @ alike), shares, weight)


def _mixture(logits: np.ndarray, unlabelled: UnlabelledRows, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logits = centred(logits).astype(np.float32)
    return mixture_shares((logits + unlabelled.texts.neighbours_mean(logits)) / 2, counts)


def _mixed(head: Head, logits: np.ndarray, second: SecondRegression, weights: np.ndarray) -> tuple[Head, np.ndarray]:
    head = head.scaled(weights[0], weights[1] * second.bias)
    coefficients = np.r_[head.coefficients, weights[1] * second.coefficients]
    return head._replace(coefficients=coefficients), weights[0] * logits + weights[1] * second.held_out
