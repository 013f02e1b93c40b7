import json
import random
import subprocess
import sys
import time

import psutil
import pytest
from scipy import stats

from tests.conftest import themed_rows
from topotext.engine.errors import InputError
from topotext.engine.experiments import trials
from topotext.engine.experiments.findings import compare
from topotext.engine.experiments.plan import make_plan, parse_seeds
from topotext.engine.experiments.store import Benchmark, list_benchmarks, stop_benchmark
from topotext.engine.records.trials import Trial
from topotext.engine.runs import store


def test_plans():
    assert parse_seeds("0-2, 7,1") == (0, 1, 2, 7)
    plan = make_plan(["sample"], {"shots": 5, "width": 8}, models=["tfidf", "cscn"], sweep="eta=0,0.5")
    assert [each.name for each in plan.variants] == ["tfidf", *(f"cscn message-passing eta={n}" for n in (0, 0.5))]
    assert plan.variants[2].settings("sample", 1).eta == 0.5
    assert plan.variants[2].settings("sample", 1).width == 8
    cscn, textgcn = make_plan(["sample"], {"width": 8}, models=["cscn", "textgcn"]).variants
    assert (cscn.settings("sample", 0).network, textgcn.settings("sample", 0).width) == ("matching", 8)
    with pytest.raises(InputError, match="does not take width=8"):
        make_plan(["sample"], {"width": 8}, models=["cscn", "tfidf"])
    verdict = make_plan(["sample"], {})
    assert {name for pair in verdict.questions.values() for name in pair} == {each.name for each in verdict.variants}
    for preset, eta in ((None, 0.5), ("fast", 0.02)):
        ablation = make_plan(["sample"], {"preset": preset} if preset else {}, ablation=True)
        settings = {each.name: each.settings("sample", 0) for each in ablation.variants}
        assert {each.preset for each in settings.values()} == {preset or "paper"}
        judged = [[settings[name] for name in ablation.questions[each]] for each in ("edges", "triangles", "contrast")]
        assert [[(each.max_dim, each.eta) for each in pair] for pair in judged] == [
            [(1, eta), (0, eta)],
            [(2, eta), (1, eta)],
            [(2, eta), (2, 0)],
        ]
    for wrong in ({"seeds": "3-1"}, {"sweep": "nothing=1,2"}, {"sweep": "max_dim=2,3"}, {"models": ["svm"]}):
        with pytest.raises(InputError):
            make_plan(["sample"], {}, **wrong)


def test_the_paired_interval_is_scipys_and_needs_the_same_rows():
    def made(accuracies, rows="same", count=1000):
        rest = dict.fromkeys(Trial.__struct_fields__, 0) | {"rows": count}
        return [Trial(**rest | {"seed": n, "accuracy": a, "scored_rows": rows}) for n, a in enumerate(accuracies)]

    first, second = [0.81, 0.86, 0.79, 0.9], [0.78, 0.84, 0.77, 0.86]
    found = compare("it", made(first), made(second))
    assert found.interval == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))
    assert (found.verdict, compare("it", made(second), made(first)).verdict) == ("better", "worse")
    assert compare("it", made(first), made(second[::-1])).verdict == "too few seeds"
    assert compare("it", made(first), made([0.812, 0.858, 0.791, 0.9])).verdict == "no difference"
    assert compare("it", made(first[:1]), made(first)).verdict == "too few seeds"
    assert compare("it", made(first[:1]), made(second)).verdict == "too few seeds"
    assert compare("it", made(first), made(second, "other")).verdict == "not paired"
    for share, count, verdict in (
        (0.5, 20, "too few rows"),
        (0.5, 300, "no difference"),
        (0.75, 20, "too few rows"),
        (0.8, 20, "better"),
    ):
        assert compare("it", made([share] * 3, count=count), made([0.5] * 3, count=count)).verdict == verdict


@pytest.mark.system
def test_a_benchmark_killed_halfway_resumes_without_repeating_or_losing_a_result(topotext, tickets, tmp_path):
    arguments = ["bench", tickets, "--models", "tfidf", "--shots", "3", "--seeds", "0-2", "--out", tmp_path / "results"]
    with subprocess.Popen([sys.executable, "-m", "topotext.app.cli.main", *arguments]) as command:
        while command.poll() is None and [run.status() for run, _ in store.list_runs()] != ["running", "finished"]:
            time.sleep(0.02)
        for process in [psutil.Process(command.pid), *psutil.Process(command.pid).children()]:
            process.kill()
    [before] = list_benchmarks()[0].trials
    [saved] = (tmp_path / "results").iterdir()
    written = saved.stat().st_mtime_ns
    while store.list_runs()[0][0].status() != "interrupted":
        time.sleep(0.02)
    [result] = json.loads(topotext(*arguments, "--json").out)["results"]
    assert (result["seeds"], result["seconds"][0], saved.stat().st_mtime_ns) == ([0, 1, 2], before.seconds, written)
    assert [run.status() for run, _ in store.list_runs()] == ["finished"] * 3
    with pytest.raises(InputError):
        store.find_run("latest")


def test_a_failure_is_kept_for_the_explorer_and_a_damaged_result_is_made_again(started, tickets):
    benchmark = Benchmark(name="two", plan=make_plan([str(tickets)], {"shots": 3}, "0-1", ["tfidf"]))

    def fail_the_second(*_):
        if len(started) == 2:
            raise InputError("No luck", "It failed.")

    with pytest.raises(InputError):
        trials.run_benchmark(benchmark, fail_the_second)
    [listed] = list_benchmarks()
    assert (len(listed.trials), listed.failure, listed.running) == (1, "No luck: It failed.", False)
    [saved] = benchmark.folder.glob("?" * 16 + ".json")
    saved.write_text("{")
    trials.run_benchmark(benchmark, lambda *_: None)
    assert (benchmark.trials[0], benchmark.finished, len(started)) == (listed.trials[0], True, 2)


def test_a_stop_is_no_failure_and_starts_no_further_trial(started, tickets):
    benchmark = Benchmark(name="two", plan=make_plan([str(tickets)], {"shots": 3}, "0-1", ["tfidf"]))
    with pytest.raises(InputError, match="was stopped"):
        trials.run_benchmark(benchmark, lambda *_: stop_benchmark(benchmark))
    assert [(len(each.trials), each.failure) for each in list_benchmarks()] == [(len(started), None)] == [(1, None)]


def test_a_file_with_no_test_rows_is_refused_before_it_trains(started, topotext, tmp_path):
    (tmp_path / "all.csv").write_text("text,label,split\n" + "".join(f"{t},{n},train\n" for t, n in themed_rows(200)))
    assert "has no test split" in topotext("bench", tmp_path / "all.csv", "--models", "tfidf").err
    assert not started


def test_identical_models_do_not_differ_and_shuffled_labels_score_at_chance(started, topotext, tmp_path):
    texts, labels = map(list, zip(*themed_rows(200), strict=True))
    random.Random(0).shuffle(labels)
    (tmp_path / "noise.csv").write_text("text,label\n" + "\n".join(map(",".join, zip(texts, labels, strict=True))))
    command = ("bench", tmp_path / "noise.csv", "--models", "tfidf,tfidf", "--shots", 10, "--seeds", "0-1")
    report = json.loads(topotext(*command, "--json").out)
    assert report["results"][0].keys() >= {"data", "model", "preset", "settings", "seeds", "macro_f1", "seconds"}
    assert report["results"][0]["accuracy"] == pytest.approx([1 / 3] * 2, abs=0.06)
    assert [(each["difference"], each["verdict"]) for each in report["comparisons"]] == [(0, "no difference")]
    assert "| noise | tfidf #2 | 2 |" in topotext(*command, "--markdown").out
    assert len(started) == 4


def test_a_sweep_is_plotted(started, topotext, tickets):
    shown = topotext("bench", tickets, "--models", "tfidf", "--sweep", "shots=1,8", "--seeds", 0).out
    few, many = (line for line in shown.splitlines() if "●" in line)
    assert few.startswith("tfidf shots=1")
    assert few.index("●") < many.index("●")
