import numpy as np
import pytest
from scipy.stats import binom

from topotext.engine.records.datasets import Row
from topotext.engine.records.models import Task
from topotext.engine.records.routing import Routed
from topotext.engine.scoring.metrics import parent_scores, score
from topotext.engine.scoring.parents import parent_of
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.precision import choose_thresholds
from topotext.engine.scoring.router import Router
from topotext.engine.scoring.rules import Rule, RuleMatcher
from topotext.engine.scoring.significance import binomial_tail
from topotext.engine.scoring.target_wording import doubts, target_in_words

FLAT = ("a", "b", "c", "d")
LEVELS = ("bill > refund", "bill > tax", "post > late", "spam")


def answers(generator, count, sharpness=2.5):
    """Calibrated probabilities, and true labels drawn from them."""
    odds = np.exp(sharpness * generator.normal(size=(count, 4)))
    probabilities = odds / odds.sum(1, keepdims=True)
    return probabilities, (generator.random((count, 1)) > probabilities.cumsum(1)).sum(1)


def chosen(probabilities, truths, target, labels=FLAT, shares=None):
    named = [{labels[number]} for number in truths]
    return choose_thresholds(Policy(), labels, probabilities, np.ones(len(truths)), named, target, shares)


def scored(policy, probabilities, truths, labels=FLAT):
    rows = [Row("", (labels[number],)) for number in truths]
    return score(rows, probabilities, np.ones(len(rows)), policy, Task(labels, False), "test split")


@pytest.mark.parametrize("overconfidence", [1, 2])
def test_the_precision_holds_on_average_for_new_texts_and_wastes_little(overconfidence):
    generator, outcomes = np.random.default_rng(0), []
    new, new_truths = answers(generator, 2000)
    right = (new.argmax(1) == new_truths)[np.argsort(-new.max(1))]
    best = np.flatnonzero(right.cumsum() / np.arange(1, 2001) >= 0.9)[-1] / 2000
    distort = Policy(temperature=1 / overconfidence).calibrate
    for _ in range(20):
        probabilities, truths = answers(generator, 300)
        policy = chosen(distort(probabilities), truths, 0.9)
        scores = scored(policy, distort(new), new_truths)
        low, high = policy.target.coverage_interval
        outcomes.append((scores.routing.routed.precision, scores.coverage / best, low < scores.coverage < high))
    precision, of_best, covered = np.mean(outcomes, 0)
    assert precision >= 0.895 and of_best > 0.8 and covered >= 0.8


def test_the_threshold_is_the_lowest_that_can_bear_one_more_mistake():
    for right, answered in ((8, 0), (9, 9), (17, 17), (18, 19)):
        confidence, familiarity = np.linspace(0.999, 0.99, right + 1), np.ones(right + 1)
        probabilities, truths = np.stack([confidence, 1 - confidence], 1), [*[{"a"}] * right, {"a", "b"}]
        policy = choose_thresholds(Policy(multi_label=True), ("a", "b"), probabilities, familiarity, truths, 0.9)
        assert policy.reasons(policy.confidence(probabilities), familiarity).count(None) == answered


def test_a_label_gets_its_own_threshold_as_far_as_its_rows_show_the_need():
    def gap(count):
        generator = np.random.default_rng(1)
        probabilities, truths = answers(generator, count, 4)
        truths[(probabilities.argmax(1) == 0) & (np.arange(count) % 4 == 0)] = 1
        own = np.array(chosen(probabilities, truths, 0.9).label_thresholds)
        odds = np.log(own / (1 - own))
        return odds[0] - odds[1:].mean()

    assert gap(2000) > 1.5 and gap(2000) > gap(40) + 0.5


def test_held_out_rows_count_by_their_label_s_share_of_the_texts_to_come():
    probabilities, truths = answers(np.random.default_rng(2), 8000, 5)
    hard = (truths == 0) & (np.arange(8000) % 7 == 0)
    probabilities[hard] = np.roll(probabilities[hard], 1, 1)
    new = (np.arange(8000) >= 1000) & ((truths == 0) | (np.arange(8000) % 5 == 0))
    policies = (
        chosen(probabilities[:1000], truths[:1000], 0.9, shares=each) for each in (None, np.array([5, 1, 1, 1]) / 8)
    )
    even, weighted = (scored(each, probabilities[new], truths[new]).routing.routed.precision for each in policies)
    assert even < 0.885 < weighted


def test_a_target_out_of_reach_says_why_and_how_many_labels_would_show_it():
    sure = np.tile([0.9997, 0.0001, 0.0001, 0.0001], (30, 1))
    few = chosen(sure, np.zeros(30, int), 0.99)
    assert few.reasons(np.ones(1), np.ones(1), np.zeros(1, int)) == ["uncertain"]
    assert few.target.precision is None and few.target.rows_needed in (69, 70)
    assert chosen(np.tile(sure, (4, 1))[:100], np.zeros(100, int), 0.99).target.precision == 1
    assert "too often wrong" in doubts(chosen(sure, np.arange(30) % 2, 0.9).target)[0]
    assert chosen(sure[:0], [], 0.95).target.rows_needed == 19
    assert "“b”, “c” or “d”" in doubts(chosen(sure, np.zeros(30, int), 0.9).target)[-1]
    skewed = chosen(np.eye(4)[np.arange(16) % 4], np.arange(16) % 4, 0.95, shares=np.array([0.97, 0.01, 0.01, 0.01]))
    assert "above all of “a”" in doubts(skewed.target)[0]


def test_a_target_just_out_of_reach_is_rarely_shown_and_its_interval_holds():
    generator, targets = np.random.default_rng(0), []
    for _ in range(100):
        probabilities, _ = answers(generator, 100, 6)
        truths = (probabilities.argmax(1) + (generator.random(100) < 0.11)) % 4
        targets.append(chosen(probabilities, truths, 0.9).target)
    stored = [each for each in targets if each.precision]
    assert len(stored) > 40 and all(each.precision >= 0.9 for each in stored)
    assert sum(each.shown for each in stored) <= 10
    assert sum(not each.interval[0] <= 0.89 <= each.interval[1] for each in stored) <= 10


def test_a_target_is_shown_by_enough_answers_and_is_an_aim_until_then():
    sure, right = np.tile([0.9997, 0.0001, 0.0001, 0.0001], (45, 1)), np.zeros(45, int)
    aim, shown = (chosen(sure[:count], right[:count], 0.95).target for count in (44, 45))
    assert (aim.shown, shown.shown) == (False, True)  # 0.95 ** 45 is the first power under a tenth.
    assert "its aim" in target_in_words(aim) and "is shown" in target_in_words(shown)
    assert "not yet confirmed" in doubts(aim)[0] and 0 < aim.rows_needed < 44


def test_showing_a_target_costs_at_most_a_tenth_of_the_answers():
    probabilities, truths = answers(np.random.default_rng(0), 3000, 4)
    policy = chosen(probabilities, truths, 0.9)
    right = (probabilities.argmax(1) == truths)[np.argsort(-probabilities.max(1))]
    best = np.flatnonzero(right.cumsum() / np.arange(1, 3001) >= 0.9)[-1] / 3000
    assert policy.target.shown and doubts(policy.target) == []
    assert 0.9 * best <= policy.target.coverage < best


def test_the_binomial_tail_is_scipy_s():
    for count, total, rate in ((0, 45, 0.05), (40, 1000, 0.05), (9_900, 200_000, 0.05), (7, 5, 0.3), (0, 0, 0.1)):
        assert binomial_tail(count, total, rate) == pytest.approx(binom.cdf(count, total, rate))


def test_parents_route_more_texts_at_the_same_precision():
    generator, labels = np.random.default_rng(3), ("x > a", "x > b", "y > c", "y > d")

    def siblings_confused(count):
        odds = np.exp(1.5 * generator.normal(size=(count, 4)) + 3 * generator.normal(size=(count, 2)).repeat(2, 1))
        probabilities = odds / odds.sum(1, keepdims=True)
        return probabilities, (generator.random((count, 1)) > probabilities.cumsum(1)).sum(1)

    held_out, new = siblings_confused(1000), siblings_confused(3000)
    flat, levels = (scored(chosen(*held_out, 0.9, each), *new, each).routing for each in (FLAT, labels))
    assert levels.routed.rows > flat.routed.rows + 900
    assert min(levels.routed.precision, levels.by_model.precision) > 0.885


def test_rules_win_then_labels_then_parents():
    policy = Policy(min_confidence=0.8, min_familiarity=0.5, rules=(Rule("law > appeal", "Ombudsman"),))
    cases = [
        ("", [0.9, 0.1, 0, 0], 1, "bill > refund", (("bill > refund",), None, "bill", None)),
        ("", [0.5, 0.4, 0.1, 0], 1, "bill > tax", (("bill > refund",), "uncertain", "bill", None)),
        ("", [0.4, 0.3, 0.3, 0], 1, "post > late", (("bill > refund",), "uncertain", None, None)),
        ("", [0.9, 0.1, 0, 0], 0, "bill > refund", (("bill > refund",), "unfamiliar", None, None)),
        ("", [0, 0, 0.1, 0.9], 1, "spam", (("spam",), None, None, None)),
        ("the ombudsman", [0.4, 0.3, 0.3, 0], 0, "spam", (("law > appeal",), None, "law", "Ombudsman")),
    ]
    texts, probabilities, familiarity, truths, expected = zip(*cases, strict=True)
    routes = Router(policy, LEVELS)(texts, np.array(probabilities), np.array(familiarity))
    assert [(each.labels, each.reason, each.parent, each.rule) for each in routes] == list(expected)
    rows = [Row(text, (truth,)) for text, truth in zip(texts, truths, strict=True)]
    scores = score(rows, np.array(probabilities), np.array(familiarity), policy, Task(LEVELS, False), "file")
    routing = scores.routing
    assert (routing.by_model, routing.by_rule, routing.by_parent) == (Routed(2, 2), Routed(1, 0), Routed(1, 1))
    assert (scores.coverage, routing.parent_accuracy) == (0.5, 4 / 6)
    assert (parent_scores(scores)["bill"].precision, parent_scores(scores)["bill"].recall) == (0.75, 1)


def test_with_several_labels_a_rule_joins_the_model_s_or_stands_alone():
    policy = Policy(multi_label=True, min_confidence=0.5, rules=(Rule("law", "sue"), Rule("b", "bee")))
    routes = Router(policy, ("a", "b"))(["sue bee", "sue"], np.array([[0.9, 0.1], [0.6, 0.4]]), np.ones(2))
    assert [(each.labels, each.reason) for each in routes] == [(("a", "b", "law"), None), (("law",), None)]


@pytest.mark.parametrize(
    ("phrase", "matching", "other"),
    [
        ("sue", ["I'll SUE!", "sue's", "<b>sue</b>", "_sue_", "re-sue"], ["issue", "sued", "sue2", "sueño"]),
        ("small claims", ["Small\r\n  claims", "small&nbsp;claims"], ["small, claims", "claims small"]),
        ("won't pay", ["WON’T PAY"], ["wont pay"]),
        ("Straße", ["STRASSE"], ["straßen"]),
        ("café", ["cafe\u0301", "ＣＡＦÉ"], ["cafe"]),
        ("c++ (v2)", ["in C++ (v2)."], ["cc (v2)", "abc++ (v2)"]),
        ("返金", ["すぐ返金して"], ["返す金"]),
        ("GDPR", ["关于gdpr的问题"], []),
        ("कम", ["यह कम है"], ["कमी"]),
    ],
)
def test_a_rule_matches_whole_words_in_any_case(phrase, matching, other):
    assert list(filter(RuleMatcher([Rule("x", phrase)]), [*matching, *other])) == matching


def test_the_longest_phrase_wins():
    assert RuleMatcher([Rule("a", "card"), Rule("b", "card stolen")])("card stolen")[0].label == "b"


def test_what_has_a_parent():
    labels = ["a > b", "a>b", "a b  > c > d", ">50K", "a >", "a -> b", "n >= 3"]
    assert list(map(parent_of, labels)) == ["a", "a", "a b", None, None, None, None]
