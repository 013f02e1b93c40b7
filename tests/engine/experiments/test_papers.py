import json
import shutil

import pytest
from scipy import stats

from tests.conftest import themed_rows
from topotext.app.drawing.papers import difference
from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.experiments.papers import Cell, Result, cells_of, shipped_results, table_rows, tables
from topotext.engine.experiments.reproduction import benchmark_of, seconds_a_seed
from topotext.engine.runs import store
from topotext.engine.tables import catalogue


def result(accuracy=0.6, seed=0, row="cscn", data="mr", seconds=None, yours=False, file=None, **settings):
    made = {"row": row, "data": data, "seed": seed, "seconds": seconds, "yours": yours, "file": file}
    return Result(**made, settings=settings, accuracy=accuracy, machine=None)


def test_every_cell_can_be_trained_and_every_shipped_result_has_one():
    cells = {cell for table in tables().values() for row in cells_of(table, shipped_results()) for cell in row}
    for cell in cells:
        assert presets.resolve(cell.protocol).preset == "paper"
        assert bool(cell.data.missing) != (cell.data_name in catalogue.names())
        assert bool(cell.printed) == bool(cell.row.printed and not cell.data.beside)
    for each in shipped_results():
        cell = Cell(each.row, each.data)
        assert cell in cells
        assert benchmark_of(cell, [], each.settings, __file__).cell.settings == each.settings


def test_only_results_of_the_same_settings_are_averaged():
    fixed = [result(share, seed, eta=0.5) for seed, share in enumerate([0.6, 0.7, 0.68])]
    results = [
        result(0.1, eta=0.5),
        *fixed,
        result(0.9),
        result(0.99, yours=True, file="easy.csv"),
        result(0.5, yours=True, test_rows=9),
        result(0.2, row="cscn-words", eta=0.5),
    ]
    found = Cell("cscn", "mr").measurements(results)
    assert [(each.yours, each.settings, each.accuracies) for each in found] == [
        (False, {}, [0.9]),
        (False, {"eta": 0.5}, [0.6, 0.7, 0.68]),
        (True, {"test_rows": 9}, [0.5]),
        (True, {}, [0.99]),
    ]
    assert [difference(Cell("cscn", "mr"), each) for each in found] == ["+20.1", "−3.9", "−19.9", ""]
    [row] = (each for each in table_rows("cscn-2", [found[-1].results[0]]) if each["measurements"])
    assert (row["measured"], row["measurements"][0]["measured"], row["measurements"][0]["difference"]) == (
        None,
        0.99,
        None,
    )
    assert found[0].margin is None
    assert found[1].mean + found[1].margin == pytest.approx(
        stats.ttest_1samp([0.6, 0.7, 0.68], 0).confidence_interval()[1]
    )
    [swept] = Cell("eta-0.5", "mr").measurements(results)
    assert (swept.settings, swept.accuracies) == ({}, [0.6, 0.7, 0.68])
    assert Cell("eta-0", "mr").measurements(results) == Cell("cscn", "snippets").measurements(results) == []


def test_the_tweets_with_emoticons_are_compared_with_nothing():
    assert (Cell("scn", "twitter").published, Cell("scn", "twitter_no_emoticons").published) == (None, 0.6725)


def test_an_estimate_rests_on_the_likest_timed_result():
    cell, ours, yours = Cell("cscn", "mr"), result(seconds=400, eta=0.5), result(seconds=10, yours=True, eta=0.5)
    assert seconds_a_seed(cell, {}, [result(), result(row="scn", seconds=5)]).source is None
    assert seconds_a_seed(cell, {"eta": 0.5}, [result(data="snippets", seconds=9), ours]) == (400, ours, False)
    assert seconds_a_seed(cell, {"eta": 0.5}, [ours, yours]) == (10, yours, False)
    small, brief = result(seconds=1, yours=True, file="small.csv"), result(seconds=2, yours=True, epochs=1)
    assert seconds_a_seed(cell, {}, [small, brief]).source is None
    assert seconds_a_seed(cell, {}, [ours, yours, small], "small.csv") == (1, small, False)
    searched = seconds_a_seed(cell, {}, [ours])
    assert searched.scaled
    assert 400 < searched.seconds < 5 * 400


def test_a_cell_keeps_its_model_and_needs_its_data():
    for cell, changes in ((Cell("scn-sum", "mr"), {"update": "gru"}), (Cell("scn", "mr"), {"model": "tfidf"})):
        with pytest.raises(InputError, match="what makes this cell"):
            benchmark_of(cell, [0], changes)
    with pytest.raises(InputError, match="never published"):
        benchmark_of(Cell("gowtopgcn", "dblp"), [0], {})


def test_the_command_runs_a_cell_adds_seeds_and_keeps_other_files_apart(started, topotext, tmp_path, monkeypatch):
    (mr := catalogue.path_of("mr")).parent.mkdir(parents=True)
    mr.write_text("text,label\n" + "\n".join(map(",".join, themed_rows(60))))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mr").mkdir()

    def yours(*options):
        rows = json.loads(topotext("papers", "--run", "cscn-2", "--rows", "tfidf", *options, "--json").out)["rows"]
        [row] = (each for each in rows if (each["row"], each["data"]) == ("tfidf", "mr"))
        assert row.keys() >= {"table", "model", "measured", "seeds"}
        assert row["published"] == 0.5429
        return [(each["seeds"], each["file"]) for each in row["measurements"] if each["yours"]]

    assert yours("--data", "mr", "--dry-run") == []
    assert yours("--data", "mr", "--seeds", 0) == [([0], None)]
    assert yours("--data", "mr", "--seeds", 1) == [([0, 1], None)]
    other = str(shutil.copy(mr, tmp_path.resolve() / "other.csv"))
    assert yours("--data", f"mr={other}", "--seeds", 0) == [([0, 1], None), ([0], other)]
    assert [its.name for _, its in store.list_runs()] == [
        f"TF-IDF on {n}" for n in ("other.csv seed 0", "MR seed 1", "MR seed 0")
    ]
    assert store.list_runs()[0][1].counts["train"] == 60
    assert "other.csv" in topotext("papers", "cscn-2").out
    assert benchmark_of(Cell("tfidf", "mr"), [0], {}, other).finished
    (tmp_path / "other.csv").write_text("text,label\n" + "\n".join(map(",".join, themed_rows(70))))
    assert benchmark_of(Cell("tfidf", "mr"), [0], {}, other).trials_left == 1
    for wrong in (["--run", "gowtopgcn-3"], ["--run", "cscn-9"], ["--seeds", 0], ["--run", "cscn-2", "--set", "x=1"]):
        assert topotext("papers", *wrong).code == 2
