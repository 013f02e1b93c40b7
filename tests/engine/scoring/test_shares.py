import numpy as np
import pytest
from scipy.stats import fisher_exact

from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.scoring.shares import Estimates, Estimator, Sample, Unsampled, holm, p_values


def population(skill, rows=1500, seed=0):
    """A model that is biased towards the first label, and right as often as its skill allows."""
    generator = np.random.default_rng(seed)
    truth = np.eye(4)[generator.choice(4, rows, p=[0.5, 0.3, 0.18, 0.02])]
    odds = np.exp(skill * truth + generator.normal(size=truth.shape) + [1.5, 0, 0, -1])
    return truth, odds / odds.sum(1, keepdims=True)


def parts(truth, probabilities, drawn):
    others = np.delete(probabilities, drawn, axis=0)
    return Sample(truth[drawn], probabilities[drawn]), Unsampled(len(others), others.sum(0), (others**2).sum(0))


def test_the_estimates_are_those_of_ppi_python():
    """The expected values are `ppi_mean_pointestimate`'s, of ppi-python 0.2.3, on the same arrays."""
    given = parts(*population(3), np.arange(100))
    expected = [0.4877268491, 0.2808700459, 0.2102049307, 0.0211981743]
    assert Estimator(*given)(*given).shares == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("skill", "widest"), [(0, 1.01), (4, 0.7)])
def test_the_intervals_hold_whatever_the_model_and_are_narrower_for_a_good_one(skill, widest):
    truth, probabilities = population(skill)
    held, widths, tallies, true = [], [], [], truth.mean(0)
    for seed in range(300):
        given = parts(truth, probabilities, np.random.default_rng(seed).choice(len(truth), 100, replace=False))
        low, high = np.transpose(Estimator(*given)(*given).intervals())
        held.append((low <= true) & (true <= high))
        widths.append(high - low)
        tallies.append([np.ptp(wilson_interval(count, 100)) for count in given[0].truth.sum(0)])
    assert np.mean(held) > 0.93
    assert np.mean(held, axis=0).min() > 0.9
    assert np.mean(widths) < widest * np.mean(tallies)


def test_a_label_that_the_model_never_gives_has_the_tallys_interval_as_has_a_sample_of_every_row():
    truth, probabilities = population(6)
    probabilities[:, 3] = 0
    given = parts(truth, probabilities, np.flatnonzero(truth[:, 3] == 0)[:100])
    assert Estimator(*given)(*given).intervals()[3] == pytest.approx(wilson_interval(0, 100))
    given = parts(truth[:50], probabilities[:50], np.arange(50))
    assert Estimator(*given)(*given).intervals()[0] == pytest.approx(wilson_interval(truth[:50, 0].sum(), 50))


def test_the_comparisons_are_fishers_and_the_correction_holms():
    one, other = Estimates(np.array([0.5]), np.array([20.2])), Estimates(np.array([0.1]), np.array([59.9]))
    assert p_values(one, other) == pytest.approx(2 * fisher_exact([[10, 10], [6, 54]], "greater").pvalue)
    assert holm(np.array([0.04, 0.01, 0.6, 0.012])) == pytest.approx([0.08, 0.04, 0.6, 0.04])
