import random
from collections import defaultdict
from itertools import combinations
from string import ascii_lowercase

import pytest

from topotext.engine.presets import resolve
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.splits.assignment import split_rows
from topotext.engine.splits.near_copies import near_copies


def sentences(count, words=12):
    generator = random.Random(0)
    return [" ".join("".join(generator.choices(ascii_lowercase, k=5)) for _ in range(words)) for _ in range(count)]


def split(rows, **values):
    return split_rows(Dataset(name="rows", source="", rows=rows), resolve(values))


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("Where is order AB-1234?", "where is order #99/x", True),
        ("Write to ann@example.com", "Write to https://example.org/bo", True),
        (
            "I was charged twice for my coffee this morning. Ann",
            "I was charged twice for my coffee this morning. Bo",
            True,
        ),
        ("我的银行卡到现在还没有寄到请帮我查一下好吗", "我的银行卡到现在还没有寄到请帮我查一下好吧", True),
        ("我的银行卡还没有寄到", "到寄有没还卡行银的我", False),
        ("How do I open an account?", "How do I close my card?", False),
        ("5", "3", False),
        ("👍", "👎", False),
    ],
)
def test_which_texts_are_near_copies(one, other, together):
    first, second = near_copies([one, other])[1]
    assert (first == second) == together


def test_it_finds_the_pairs_that_comparing_all_finds_in_any_order():
    originals = sentences(150)
    texts = originals + [f"{text.partition(' ')[2]} thanks" for text in originals[:100]]
    random.Random(1).shuffle(texts)
    words, groups, pairs = [set(text.split()) for text in texts], near_copies(texts)[1], [*combinations(range(250), 2)]
    expected = {(a, b) for a, b in pairs if len(words[a] & words[b]) >= 0.75 * len(words[a] | words[b])}
    assert len(expected) == 100
    assert {(a, b) for a, b in pairs if groups[a] == groups[b]} == expected


@pytest.mark.parametrize(("requests", "values"), [(60, {}), (300, {}), (60, {"shots": 5})])
def test_near_copies_share_their_split_and_their_fold(requests, values):
    texts = enumerate(sentences(requests))
    rows = [Row(f"{text} (ref {at}{copy})", ("abc"[at % 3],)) for at, text in texts for copy in range(4)]
    made, places = split(rows, **values), defaultdict(set)
    for row in made.rows:
        places[row.text.partition(" (")[0]].add((row.split == "test", row.fold) if values else (row.split, row.fold))
    assert {len(each) for each in places.values()} == {1}
    assert {row.split for row in made.rows} == {"train", "validation", "test"}
    assert "near_copies" in {notice.kind for notice in made.notices}


def test_a_label_that_is_all_one_template_is_split_like_any_other():
    rows = [Row(f"Your order {at} has shipped", ("notice",)) for at in range(40)]
    made = split(rows + [Row(text, ("person",)) for text in sentences(40)])
    assert {row.fold for row in made.rows if row.labels == ("notice",)} == {0, 1, 2, 3}


def test_near_copies_across_a_given_split_are_reported():
    sides = ("train", "test")
    rows = [
        Row(f"{text} {at}{side}", ("ab"[at % 2],), split=side)
        for at, text in enumerate(sentences(40))
        for side in sides
    ]
    assert any("test rows have a near copy in training" in notice.message for notice in split(rows).notices)
