from benchmarks.accuracy.papers import PAGE, PAPERS, rewritten, table
from topotext.engine.presets import parse_assignments, resolve


def test_the_page_has_the_saved_results():
    page = PAGE.read_text("utf-8")
    assert all(f"<!-- {name} -->" in page for name in PAPERS)
    assert rewritten(page) == page, "run python -m benchmarks.accuracy.papers --rows"


def test_every_row_is_a_model_with_settings_that_it_has():
    for paper in PAPERS.values():
        for row in paper.rows.values():
            values = parse_assignments([*paper.protocol, *row.settings])
            assert resolve(values | {"model": row.model, "preset": "paper"}).model == row.model


def test_changed_settings_are_never_averaged_with_the_papers():
    def result(accuracy, *changes):
        return {"row": "scn", "data": "mr", "changes": changes, "accuracy": accuracy, "branches": {}}

    lines = table(PAPERS["cscn"], [result(0.6), result(0.7), result(0.9, "layers=3")]).splitlines()
    assert lines[2:5] == [
        "| **SCN**, published | 67.3 | 61.9 | 76.1 | 76.9 |",
        "| SCN | not run | 65.0 ± 7.1 (2 seeds) | not run | not run |",
        "| SCN, `layers=3` | not run | 90.0 (1 seed) | not run | not run |",
    ]
