from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.splits import statistics
from topotext.engine.splits.statistics import summarise


def summary(*rows):
    return summarise(Dataset(name="rows", source="", rows=list(rows)))


def test_a_case_worked_on_paper():
    made = summary(Row("a b c a", ("x", "y")), Row("a b", ("y",)), Row("c d", ()), Row("e"), Row("", ("y",)))
    assert (made.rows, made.unlabelled, list(made.labels.items())) == (5, 1, [("y", 3), ("x", 1)])
    assert (made.lengths, made.bin_words, made.median_words) == ([1, 2, 0, 1], 1, 2)
    assert (made.measured, made.triangle_share) == (4, 0.25)


def test_big_data_is_counted_whole_and_measured_by_a_sample(monkeypatch):
    monkeypatch.setattr(statistics, "SAMPLE_TEXTS", 200)
    made = summary(*[Row("a b", ("x",))] * 999, Row("word " * 5000, ("x",)))
    assert (made.labels, made.measured, made.lengths) == ({"x": 1000}, 200, [0, 200])


def test_only_blank_texts():
    assert (summary(Row("")).lengths, summary(Row("")).triangle_share) == ([], 0)
