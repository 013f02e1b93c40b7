import random
from collections import Counter, defaultdict
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.settings import Settings
from topotext.engine.splits.assignment import prepare_split, split_rows


def rows_of(split=None, **counts):
    return [Row(f"{label} {split} {n}", (label,), split=split) for label, count in counts.items() for n in range(count)]


def split(rows, multi_label=False, **values):
    return split_rows(Dataset(name="rows", source="", rows=rows, multi_label=multi_label), Settings(**values))


def counts(split, split_name):
    return Counter(label for row in split.rows if row.split == split_name for label in row.labels)


def texts(split, split_name):
    return {row.text for row in split.rows if row.split == split_name}


def has_folds(split):
    return any(row.fold is not None for row in split.rows)


def indices(split):
    return {row.text: (row.split, row.fold) for row in split.rows}


def test_tenths_by_label():
    made = split(rows_of(a=900, b=100))
    assert counts(made, "train") == {"a": 720, "b": 80}
    assert counts(made, "validation") == counts(made, "test") == {"a": 90, "b": 10}
    assert not has_folds(made)


def test_decomposed_copies_share_a_split_and_decomposed_data_splits_as_it_did_in_format_3():
    def rows(form):
        words = [a + b + c for a in "bdf" for b in "éüô" for c in "klmnp"]
        return [Row(normalize(form, word), ("ab"[n % 2],)) for n, word in enumerate(words)]

    places = indices(split(rows("NFC") + rows("NFD")))
    assert all(places[normalize("NFC", text)] == place for text, place in places.items())
    assert split(rows("NFD")).fingerprint == "e03ef65a7996a3b2"


def test_many_small_labels_still_give_a_tenth():
    made = split(rows_of(**{f"l{n}": 4 for n in range(300)}))
    assert Counter(row.split for row in made.rows) == {"train": 960, "validation": 120, "test": 120}
    assert len(counts(made, "train")) == 300


def test_small_data_gets_stratified_folds():
    made = split([*rows_of(a=40, b=8), Row("no label"), Row("  ", ("a",))])
    assert Counter((row.labels, row.fold) for row in made.rows) == {
        **{(("a",), fold): 10 for fold in range(4)},
        **{(("b",), fold): 2 for fold in range(4)},
        (None, None): 1,
    }
    assert not has_folds(split(rows_of(a=40, b=8), shots=2))


def test_a_label_with_one_row_is_trained_on_and_named():
    made = split(rows_of(post=6, money=6, legal=1))
    assert counts(made, "train")["legal"] == 1
    assert made.labels == ("legal", "money", "post")
    assert [notice.message.split(".")[0] for notice in made.notices] == ["“legal” has 1 row"]
    with pytest.raises(InputError, match="legal has 1, money has 6 and post has 6"):
        split(rows_of(post=6, money=6, legal=1, other=10), shots=5)


def test_the_seed_decides_and_the_order_does_not():
    rows = rows_of(a=60, b=60)
    assert indices(split(rows)) == indices(split(random.Random(0).sample(rows, len(rows))))
    assert indices(split(rows)) != indices(split(rows, seed=1))


def test_the_fingerprint_follows_the_split_alone():
    rows = rows_of(a=60, b=60)
    fingerprint = split(rows).fingerprint
    assert split([*rows, Row("more")], test=False, model="tfidf").fingerprint == fingerprint
    others = [split(rows, seed=1), split(rows[1:]), split(rows, shots=5), split(rows, test_rows=3)]
    assert len({fingerprint, *(other.fingerprint for other in others)}) == 5


def test_a_longer_export_moves_few_rows():
    before, after = indices(split(rows_of(a=1000, b=1000))), indices(split(rows_of(a=1100, b=1100)))
    assert sum(after[text] != index for text, index in before.items()) < 40


def test_shots_are_exact_also_with_copies():
    rows = rows_of(a=30, b=30)
    made = split(rows + [Row(row.text.upper(), row.labels) for row in rows], shots=5)
    assert counts(made, "train") == counts(made, "validation") == {"a": 5, "b": 5}
    assert counts(made, "test") == {"a": 40, "b": 40}


def test_shots_come_from_a_given_training_split():
    made = split(rows_of("train", a=20, b=20) + rows_of("validation", a=5) + rows_of("test", a=3, b=4), shots=4)
    assert counts(made, "train") == counts(made, "validation") == {"a": 4, "b": 4}
    assert all(" train " in text for text in texts(made, "train") | texts(made, "validation"))
    assert counts(made, "test") == {"a": 3, "b": 4}


def test_shots_with_several_labels():
    rows = [Row(f"text {n}", (("a", "b"), ("a",), ("c",), ())[n % 4]) for n in range(80)]
    made = split(rows, multi_label=True, shots=5)
    assert counts(made, "train") == counts(made, "validation") == {"a": 5, "b": 5, "c": 5}


def test_a_given_split_is_honoured():
    rows = rows_of("train", a=50, b=50) + rows_of("test", a=5, c=1) + [Row("A  train 0", ("a",), line=9, split="test")]
    made = split(rows)
    assert counts(made, "validation") == {"a": 5, "b": 5}
    assert counts(made, "test") == {"a": 6, "c": 1}
    assert (made.labels, has_folds(made)) == (("a", "b"), False)
    notices = {notice.kind: notice for notice in made.notices}
    assert notices["overlap"].rows == (9,)
    assert "“c”" in notices["unseen_label"].message
    own = split(rows_of("train", a=50, b=50) + rows_of("validation", a=2))
    assert Counter(row.split for row in own.rows) == {"train": 100, "validation": 2}


def test_a_test_split_that_shares_no_label_with_training_is_not_scored():
    made = split(rows_of("train", a=20, b=20) + rows_of("test", hidden=7))
    assert [row.labels for row in made.rows if row.split not in ("train", "validation")] == [None] * 7
    assert [notice.message[:32] for notice in made.notices] == ["No test label occurs in training"]


def test_samples_are_nested():
    rows = rows_of(a=1000, b=500)
    quarter, half, whole = (split(rows, train_share=share) for share in (0.25, 0.5, 1))
    assert counts(quarter, "train") == {"a": 200, "b": 100}
    assert texts(quarter, "train") < texts(half, "train") < texts(whole, "train")
    assert texts(quarter, "test") == texts(whole, "test")
    few, more = (texts(split(rows, test_rows=count), "test") for count in (20, 50))
    assert len(few) == 20
    assert few < more < texts(whole, "test")


def test_hidden_rows_leave_the_test_split_and_lose_their_labels():
    rows = rows_of(a=100, b=100)
    plain, hidden = split(rows, shots=5), split(rows, shots=5, hide_labels=70, test_rows=100)
    assert [row.labels for row in hidden.rows if row.split == "unlabelled"] == [None] * 70
    assert len(texts(hidden, "test") | texts(hidden, "unlabelled")) == 170
    assert texts(hidden, "test") | texts(hidden, "unlabelled") < texts(plain, "test")
    assert texts(hidden, "train") == texts(plain, "train")
    with pytest.raises(InputError, match="181 test rows, and there are 180"):
        split(rows, shots=5, hide_labels=181)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from([("a",), ("b",), ("c",), None]), st.booleans())),
    st.integers(0, 9),
    st.sampled_from([1, 0.3]),
)
def test_no_text_is_in_two_splits_and_every_label_is_trained(drawn, seed, share):
    rows = [Row(f"Text  {n}" if loud else f"text {n}", labels) for n, labels, loud in drawn] + rows_of(a=1, b=1)
    made = split(rows, seed=seed, train_share=share)
    seen = defaultdict(set)
    for row in made.rows:
        seen[row.text.lower().replace("  ", " ")].add((row.split, row.fold))
    assert all(len(splits) == 1 for splits in seen.values())
    assert set(counts(made, "train")) == {row.labels[0] for row in rows if row.labels}


@pytest.mark.parametrize(
    ("rows", "title"),
    [
        ([Row(" ", ("a",))], "No texts"),
        ([Row("a"), Row("b")], "No labelled rows"),
        (rows_of(a=5), "Only one label"),
        (rows_of("train", a=5) + rows_of("test", b=5), "Too few labels"),
        (rows_of(**{f"l{n}": 1 for n in range(limits.LABELS + 1)}), "Too many labels"),
    ],
)
def test_data_that_cannot_train_is_refused(rows, title):
    with pytest.raises(InputError, match=title):
        split(rows)


@pytest.fixture
def data(file):
    rows = [(row.text, *row.labels) for row in rows_of(a=30, b=30)]
    return file("rows.csv", [("text", "label"), *rows, ("new one", "")])


def test_a_second_file_adds_unlabelled_texts(data, file):
    more = file("more.csv", "body,label\nfrom elsewhere,a\n")
    dataset, made = prepare_split(Settings(data=data, unlabelled=more))
    assert texts(made, "unlabelled") == {"new one", "from elsewhere"}
    assert len(dataset.rows) == 61
    LabelEdits(data).set(Row("from elsewhere"), ("b",))
    assert "from elsewhere" in texts(prepare_split(Settings(data=data, unlabelled=more))[1], "train")


def test_a_row_keeps_its_split_through_edits(data):
    before = prepare_split(Settings(data=data))[1]
    edits = LabelEdits(data)
    for row in before.rows[:20]:
        edits.set(row, ("b",))
    edits.set(Row("new one"), ("c",))
    edits.set(Row("gone from the file"), ("a",))
    dataset, after = prepare_split(Settings(data=data))
    assert [row.labels for row in dataset.rows[:21]] == [("b",)] * 20 + [("a",)]
    assert [(row.split, row.fold) for row in after.rows[:60]] == [(row.split, row.fold) for row in before.rows[:60]]
    assert (after.rows[60].split, after.labels) == ("train", ("a", "b", "c"))
    assert after.rows[60].fold in range(4)
    assert "21 label edits, and kept 1 " in after.notices[0].message
    assert prepare_split(Settings(data=data, edits=False))[1] == before


def test_labelling_a_hidden_row_moves_it_to_training(data):
    chosen = Settings(data=data, shots=3, hide_labels=20)
    before = prepare_split(chosen)[1]
    row = next(row for row in before.rows if row.split == "unlabelled")
    LabelEdits(data).set(row, (row.text[0],))
    after = prepare_split(chosen)[1]
    assert texts(after, "train") == texts(before, "train") | {row.text}
    assert texts(after, "test") == texts(before, "test")


def test_edits_alone_are_enough_to_train(file):
    data = file("lines.txt", "".join(f"line {n}\n" for n in range(30)))
    for n in range(12):
        LabelEdits(data).set(Row(f"line {n}"), ("ab"[n % 2],))
    made = prepare_split(Settings(data=data))[1]
    assert Counter(row.split for row in made.rows) == {"train": 10, "validation": 1, "test": 1, "unlabelled": 18}
    assert {row.fold for row in made.rows} == {0, 1, 2, 3, None}


class FromNames(Settings, frozen=True):
    @property
    def learns_from_names(self):
        return True


def test_names_alone_make_the_labels(file):
    data = file("lines.txt", "one text\nanother\n")
    made = prepare_split(FromNames(data=data, label=("money: fees: and  refunds", " LOC:city ", "post:")))[1]
    assert (made.labels, made.descriptions) == (("LOC:city", "money", "post"), {"money": "fees: and refunds"})
    assert [(row.split, row.fold) for row in made.rows] == [("unlabelled", None)] * 2
    assert made.notices[0].message.endswith("learned from their names.")
    coded = prepare_split(FromNames(data=data, label=("C01", "C02: late parcel", "post")))[1]
    assert "describe “C01”, as in" in coded.notices[0].message
    assert made.fingerprint != prepare_split(FromNames(data=data, label=("a", "b")))[1].fingerprint


def test_names_mix_with_examples_and_follow_renames(data):
    before = prepare_split(Settings(data=data))[1]
    LabelEdits(data).add_names({"stored": "kept with the edits", "b": "second"})
    LabelEdits(data).rename("old", "new")
    made = prepare_split(FromNames(data=data, label=("A: first", "old")))[1]
    assert made.labels == ("a", "b", "new", "stored")
    assert made.descriptions == {"a": "first", "b": "second", "stored": "kept with the edits"}
    assert indices(made) == indices(before)
    assert prepare_split(FromNames(data=data, edits=False))[1].labels == ("a", "b")


def test_a_model_that_needs_examples_refuses_a_name_and_leaves_out_a_stored_one(data):
    with pytest.raises(InputError, match="“c” has no training row, and cscn"):
        prepare_split(Settings(data=data, label=("a: first", "c")))
    LabelEdits(data).add_names({"c": ""})
    made = prepare_split(Settings(data=data, label=("a: first",)))[1]
    assert (made.labels, made.descriptions) == (("a", "b"), {"a": "first"})
    assert "Left out “c”" in made.notices[0].message


def test_names_are_scored_on_a_given_test_split():
    dataset = Dataset(name="rows", source="", rows=rows_of("test", a=5, b=5))
    made = split_rows(dataset, FromNames(label=("a", "b")))
    assert (counts(made, "test"), [notice.kind for notice in made.notices if notice.kind != "rare_label"]) == (
        {"a": 5, "b": 5},
        ["names"],
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [(("a",), "only label named"), (("a", " A: again"), "Duplicate label"), (("a", ": no name"), "Blank label")],
)
def test_unusable_names_are_refused(file, names, message):
    with pytest.raises(InputError, match=message):
        prepare_split(FromNames(data=file("lines.txt", "one text\nanother\n"), label=names))


def test_one_label_is_enough_where_other_rows_lack_it():
    made = split([*rows_of(a=12), *(Row(f"other {n}", ()) for n in range(24))], multi_label=True)
    assert made.labels == ("a",)
    assert Counter((row.labels, row.fold) for row in made.rows if row.fold == 0) == {(("a",), 0): 3, ((), 0): 6}
    with pytest.raises(InputError, match="Only one label"):
        split(rows_of(a=12), multi_label=True)


def test_a_merge_moves_no_row_to_another_split(file):
    data = file("rows.csv", [("text", "label"), *((row.text, *row.labels) for row in rows_of(a=30, b=30, c=30))])
    before = prepare_split(Settings(data=data))[1]
    LabelEdits(data).rename("c", "a")
    after = prepare_split(Settings(data=data))[1]
    assert (after.labels, indices(after)) == (("a", "b"), indices(before))


def test_several_files_train_together_each_with_its_edits(data, file):
    rows = [("message", "category"), ("a None 0", "B"), ("first new", "C"), ("second new", ""), ("third new", "")]
    more = file("more.csv", rows)
    LabelEdits(data).set(Row("second new"), ("a",))
    LabelEdits(more).set_many((Row(text), ("C",)) for text in ("second new", "third new"))
    LabelEdits(data).set(Row("third new"), ("b",))
    made = prepare_split(Settings(data=data, more_data=(more,), text_column=("text",), label_column="label"))[1]
    labels = {row.text: row.labels for row in made.rows}
    assert (len(made.rows), made.labels) == (64, ("C", "a", "b"))
    assert [labels[text] for text, _ in rows[1:]] == [("b",), ("C",), ("C",), ("b",)]
    assert "from its columns message and category" in " ".join(notice.message for notice in made.notices)
    with pytest.raises(InputError, match="Same file twice"):
        prepare_split(Settings(data=data, more_data=(data,)))


def test_training_on_a_moved_file_points_to_its_edits(file):
    old = Path(file("lines.txt", "one text\nanother\n"))
    LabelEdits(str(old)).set_many([(Row("one text"), ("a",)), (Row("another"), ("b",))])
    with pytest.raises(InputError, match=r"topotext labels copy .*lines\.txt .*moved\.txt"):
        prepare_split(Settings(data=str(old.rename(old.with_name("moved.txt")))))
