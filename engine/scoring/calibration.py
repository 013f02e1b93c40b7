"""Fitting a policy to held-out answers."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from topotext.engine.scoring.metrics import log_loss
from topotext.engine.scoring.policy import UNKNOWN, Policy
from topotext.engine.settings import Settings

# The shares of held-out texts that the two default thresholds abstain on: together, at most one in twenty.
_UNFAMILIAR_SHARE = 0.03
_UNCERTAIN_SHARE = 0.02
_HIGHEST_MIN_CONFIDENCE = 0.6
_GROWTH_EXPONENT = 0.2
_MOST_CELLS = 500_000
FEWEST_ROWS = 10
"""Below this, the lowest of the held-out values says little of a new text's, so there is no default threshold."""


def fit_policy(
    probabilities: np.ndarray,
    targets: np.ndarray,
    familiarity: np.ndarray,
    settings: Settings,
    spread: float = math.inf,
    shares: np.ndarray | None = None,
) -> Policy:
    """Temperature scaling (with several labels, also a bias and a threshold), then the abstention thresholds.

    `spread` is the standard deviation of a Gaussian prior on the log temperature. Where the labels' `shares` of
    new texts are known, the held-out rows are weighted to that mix.
    """
    policy = Policy(multi_label=targets.ndim > 1)
    if len(targets):
        every = math.ceil(probabilities.size / _MOST_CELLS)
        sample = probabilities[::every], targets[::every]
        policy = _fit_several(*sample) if policy.multi_label else _fit_one(*sample, spread, shares)
        policy = replace(
            policy, min_confidence=default_min_confidence(policy.confidence(policy.calibrate(probabilities)))
        )
    policy = policy.with_thresholds(None, default_min_familiarity(familiarity))
    return policy.with_thresholds(settings.min_confidence, settings.min_familiarity)


def default_min_familiarity(held_out: np.ndarray) -> float | None:
    known = held_out[held_out > UNKNOWN]
    # The Weibull position is the one that a new text falls below with the stated chance, however few the rows.
    return float(np.quantile(known, _UNFAMILIAR_SHARE, method="weibull")) if len(known) >= FEWEST_ROWS else None


def default_min_confidence(held_out: np.ndarray) -> float:
    enough = len(held_out) >= FEWEST_ROWS
    return min(float(np.quantile(held_out, _UNCERTAIN_SHARE)), _HIGHEST_MIN_CONFIDENCE) if enough else 0.0


def after_refit(policy: Policy, growth: float) -> Policy:
    """For a model trained on `growth` times the rows of the one that was calibrated.

    It becomes overconfident: by about 15 % of temperature for twice the rows, on development seeds.
    """
    return policy if policy.multi_label else replace(policy, temperature=policy.temperature * growth**_GROWTH_EXPONENT)


def _fit_one(probabilities: np.ndarray, targets: np.ndarray, spread: float, shares: np.ndarray | None) -> Policy:
    """The temperature at which the best guess's probability best predicts whether it is right."""
    # As in Platt scaling, a right answer counts as not quite certain, so a perfect score cannot drive confidence to 1.
    right = np.where(probabilities.argmax(1) == targets, (len(targets) + 1) / (len(targets) + 2), 0)
    weights = np.ones(len(targets))
    if shares is not None:
        weights = np.append(shares, shares.min())[targets] / np.bincount(targets + 1)[targets + 1]
        weights *= weights.sum() / np.square(weights).sum()  # They now sum to the effective number of rows.

    def loss(log_temperature: float) -> float:
        best = Policy(temperature=math.exp(log_temperature)).calibrate(probabilities).max(1).clip(1e-12, 1 - 1e-12)
        return float(
            (log_temperature / spread) ** 2 / 2 - weights @ (right * np.log(best) + (1 - right) * np.log1p(-best))
        )

    return Policy(temperature=math.exp(_minimise(loss, -4, 3)))


def _fit_several(probabilities: np.ndarray, targets: np.ndarray) -> Policy:
    def best_bias(log_temperature: float) -> Policy:
        scaled = Policy(multi_label=True, temperature=math.exp(log_temperature))
        bias = _minimise(lambda bias: log_loss(replace(scaled, bias=bias).calibrate(probabilities), targets), -6, 6)
        return replace(scaled, bias=bias)

    policy = best_bias(_minimise(lambda each: log_loss(best_bias(each).calibrate(probabilities), targets), -1.5, 1.5))
    calibrated = policy.calibrate(probabilities)

    def micro_f1(threshold: float) -> float:
        chosen = calibrated >= threshold
        return float(2 * targets[chosen].sum() / max(chosen.sum() + targets.sum(), 1))

    return replace(policy, threshold=max((step / 20 for step in range(10, 0, -1)), key=micro_f1))


def _minimise(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    return float(minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": 1e-3}).x)
