from tests.app.tui.made_runs import make_run
from topotext.engine.runs import folder, store
from topotext.engine.runs.overview import differing_values, survey


def test_a_survey_follows_renames_and_status_and_passes_over_damage():
    finished, broken_off, damaged = make_run("a", (), 0.9, 1), make_run("b", days_old=2), make_run("c", (), 0.5, 3)
    damaged.file(folder.METRICS).write_text("{")
    earlier = survey()
    assert [(each.manifest.name, each.status) for each in earlier] == [("a", "finished"), ("b", "interrupted")]
    store.rename_run(finished, "z")
    with broken_off.held():
        assert [(each.manifest.name, each.status) for each in survey(earlier)] == [("z", "finished"), ("b", "running")]


def test_a_setting_that_only_one_model_has_is_no_difference():
    make_run("a", days_old=1, network="message-passing", eta=0.5, width=64, refit=True)
    make_run("b", days_old=2, network="message-passing", eta=0.1, width=64)
    make_run("c", days_old=3, model="tfidf", balance=True)
    expected = {"model": ["cscn", "cscn", "tfidf"], "eta": [0.5, 0.1, None], "refit": [True, None, None]}
    assert differing_values(survey()) == expected | {"network": ["message-passing", "message-passing", "tfidf"]}
