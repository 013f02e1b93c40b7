import numpy as np
import pytest

from tests.app.word_learner import word_vectors
from tests.conftest import THEMES, themed_rows
from topotext.engine.errors import InputError
from topotext.engine.labelling.groups import Grouping, check_groups, find_groups, sample_size
from topotext.engine.records.datasets import Row


def themed(per_label):
    texts, labels = zip(*themed_rows(per_label, words=12), strict=True)
    return list(texts), np.array(labels)


def test_groups_are_the_themes_with_their_words_and_every_row_but_the_blank():
    texts, labels = themed(30)
    rows = [Row(text, line=line) for line, text in enumerate([*texts, texts[0].upper(), " "], 1)]
    groups = find_groups(rows, word_vectors([row.text for row in rows]), 3)
    assert [group.size for group in groups] == [31, 30, 30]
    assert sorted(line for group in groups for line in group.rows) == list(range(1, 92))
    for group in groups:
        [theme] = {labels[(line - 1) % 90] for line in group.rows}
        assert len(group.words) == 6
        assert set(group.words) <= set(THEMES[theme])
        assert group.examples[0] == rows[group.rows[0] - 1].text


def test_texts_with_no_vector_follow_the_others_by_their_words_through_a_merge_and_a_split():
    texts, labels = themed(60)
    grouping = Grouping(texts, word_vectors(texts[:60]), 3)

    def themes():
        return sorted((len(set(labels[members])), len(members)) for members in grouping.members)

    assert themes() == [(1, 60)] * 3
    grouping.merge(0, 2)
    assert themes() == [(1, 60), (2, 120)]
    grouping.split(0)
    assert themes() == [(1, 60)] * 3
    dropped = grouping.members[1][0]
    grouping.drop(1)
    assert (grouping.group_of(dropped), grouping.neighbours()) == (None, [[1], [0]])


def test_a_few_texts_or_texts_with_no_words_are_still_a_group():
    rows = [Row("?" * length, line=length) for length in range(1, 13)]
    assert [(group.size, group.words) for group in find_groups(rows, np.ones((12, 4)))] == [(12, [])]
    assert [group.size for group in find_groups(rows[:3], np.eye(3), 3)] == [3]
    assert find_groups([], np.zeros((0, 4))) == []


def test_too_few_texts_and_too_many_groups_are_refused():
    with pytest.raises(InputError, match="9 different texts, and grouping needs at least 10"):
        check_groups(9)
    with pytest.raises(InputError, match="1 to 12 groups, not 13"):
        check_groups(12, 13)


def test_the_sample_is_bounded_by_texts_and_by_characters():
    assert sample_size(["abcd"] * 10, 6, 100) == 6
    assert sample_size(["abcd"] * 10, 6, 13) == 3


@pytest.mark.parametrize("by_column", [False, True])
def test_groups_can_ignore_words_or_what_tells_a_column_apart(by_column):
    texts, labels = themed(40)
    shops = np.array(["acme", "zenith", "omega"])[np.random.default_rng(0).integers(3, size=len(texts))]
    vectors = np.c_[word_vectors(texts), 2 * (shops[:, None] == np.unique(shops))]
    before = Grouping([f"@{shop} {text}" for shop, text in zip(shops, texts, strict=True)], vectors, 3)
    after = before.copy()
    after.ignore(*(([], [shops]) if by_column else (["@Acme", "zenith", "omega", "unused"], [])))
    assert {before.words(group)[0] for group in range(3)} == set(shops)
    for group, members in enumerate(after.members):
        [theme] = set(labels[members])
        assert set(after.words(group)) <= set(THEMES[theme])
