import pytest

from tests.app.tui.made_runs import make_run
from topotext.engine.errors import InputError
from topotext.engine.records.events import Failed
from topotext.engine.runs import folder, store


def test_a_run_that_lacks_weights_gets_the_advice_that_suits_its_status():
    def refusal(name):
        with pytest.raises(InputError) as raised:
            store.find_run(name, needs_weights=True)
        return f"{raised.value.cause} {raised.value.advice}"

    run = make_run("gw", days_old=1)
    make_run("done", (), 0.9, 1).file(folder.WEIGHTS).unlink()
    with run.held():
        assert refusal("gw").startswith("gw is still running and has saved no weights. Wait for it")
    assert refusal("gw").startswith("gw was interrupted and has saved no weights. Resume it")
    run.events.append(Failed("Out of memory", "The graph did not fit.", "Use fewer rows."))
    assert refusal("gw").startswith("gw failed and has saved no weights. The graph did not fit. Put that right")
    assert refusal("done").startswith("done has finished, but has saved no weights. Train it again")
