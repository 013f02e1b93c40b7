import pytest

from topotext.app.drawing.scores import score_facts
from topotext.engine.records.scores import Scores

SCORES = Scores(
    accuracy=0.4,
    interval=(0.3, 0.5),
    macro_f1=0.6,
    micro_f1=0.7,
    calibration_error=0.1,
    coverage=1,
    rows=100,
    scored_by="test split",
    per_label={},
    confusion={},
    branches={"complex": 0.65, "transformer": 0.68},
)


@pytest.mark.parametrize(
    ("multi_label", "headline", "of_branches"), [(False, "accuracy", "accuracy"), (True, "exact matches", "micro-F1")]
)
def test_each_figure_is_given_with_its_metric(multi_label, headline, of_branches):
    facts = dict(score_facts(SCORES, multi_label))
    assert facts[headline].startswith("40.0")
    assert facts["branches"].startswith(f"{of_branches} of each one's part of this model: complex 65.0")
