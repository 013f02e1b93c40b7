import random
from itertools import permutations

import pytest

from topotext.engine.projects.conflicts import krippendorff_alpha
from topotext.engine.projects.row_matching import is_same_text


@pytest.mark.parametrize("seed", range(5))
def test_alpha_equals_its_definition_over_pairs(seed):
    generator = random.Random(seed)
    units = [generator.choices("aab" + "abc"[number % 3] * 4, k=generator.randint(1, 4)) for number in range(30)]
    values = [value for unit in units if len(unit) > 1 for value in unit]
    observed = sum((a != b) / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2)) / len(values)
    expected = sum(a != b for a, b in permutations(values, 2)) / (len(values) * (len(values) - 1))
    assert krippendorff_alpha(units) == pytest.approx(1 - observed / expected)


def test_alpha_is_one_for_agreement_and_undefined_for_one_label():
    assert [krippendorff_alpha(units) for units in (["aa", "bb"], ["aa", "aaa"], [])] == [1, None, None]


FOOTER = " This message is confidential, and meant only for the person to whom it was sent. Kind regards, the team."


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("<div>Where is my <b>order</b>?</div>" + FOOTER, "where is my order", True),
        ("my pasword is not acepted", "My password is not accepted.", True),
        ("please write to a@b.org about my refund", "please write to [email] about my refund", True),
        ("我的包裹还没有到", "<p>我的包裹还没有到。</p>", True),
        ("where is my order", "where is my refund", False),
        ("I was charged twice." + FOOTER, "My parcel never came." + FOOTER, False),
        ("thanks", "thanks, but the parcel still has not come", False),
        ("我的包裹还没有到", "我想要申请退款", False),
    ],
)
def test_a_cleaned_text_is_the_same_and_one_that_shares_a_template_is_not(one, other, same):
    assert is_same_text(one, other) == is_same_text(other, one) == same
