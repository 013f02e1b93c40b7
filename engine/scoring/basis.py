"""Which labels a score rests on, and how to say so."""

from collections import Counter
from collections.abc import Mapping, Sequence

from topotext.engine.records.datasets import ENOUGH, FAIR, Origin, Row
from topotext.engine.records.scores import Reliability, SideBySide
from topotext.engine.wording import counted

HOW_TO_SCORE = "Label a random sample, with `topotext labels sample` or on the Label screen, and train again."
NO_SCORE = f"Too few labels can score it, so the accuracy is unknown and the confidence is uncalibrated. {HOW_TO_SCORE}"
BESIDE_A_TEACHER = (
    "Labels that the teacher was shown as examples cannot score, and a score on the doubtful answers that people "
    f"checked is far too low. {HOW_TO_SCORE}"
)
USELESS_TEACHER = (
    "Against people's labels the teacher is little better than chance, so its answers are not learnt from. "
    "Check its model and the labels' descriptions."
)
_WORDS: dict[Origin, str] = {"random": "drawn at random", "file": "from a file", "chosen": "chosen for labelling"}


def scoring_rows(rows: Sequence[Row]) -> list[int]:
    """The positions of the random sample where there is enough of it, and otherwise of every label that may score."""
    fair = [at for at, row in enumerate(rows) if row.labels is not None and row.origin in FAIR]
    drawn = [at for at in fair if rows[at].origin == "random"]
    return drawn if len(drawn) >= ENOUGH else [at for at in fair if not rows[at].shown]


def count_origins(rows: Sequence[Row]) -> dict[Origin, int]:
    return dict(Counter(row.origin for row in rows).most_common())


def is_random(rests_on: Mapping[Origin, int]) -> bool:
    return [*rests_on] == ["random"]


def origins_in_words(rests_on: Mapping[Origin, int]) -> str:
    return ", ".join(f"{count:,} {_WORDS.get(origin, origin)}" for origin, count in rests_on.items())


def basis_in_brief(rests_on: Mapping[Origin, int]) -> str:
    """To follow "80 rows", with its own space. It is empty for a run from before origins were recorded."""
    if len(rests_on) > 1:
        return f" ({origins_in_words(rests_on)})"
    return "".join(f" {_WORDS.get(origin, origin)}" for origin in rests_on)


def basis_in_words(rests_on: Mapping[Origin, int]) -> str:
    """To follow "rests on". It too is empty for such a run."""
    if is_random(rests_on):
        return "a random sample, and holds for texts like those it was drawn from"
    if [*rests_on] == ["file"]:
        return "the labels in a file, and holds for texts like those"
    each = origins_in_words(rests_on)
    return each and f"labels that are no random sample ({each}), and may be too high or too low"


def side_by_side_in_words(found: SideBySide) -> str:
    """To follow "teacher"."""
    teacher, student = (
        f"{100 * share:.1f} % ({100 * low:.0f}–{100 * high:.0f})"
        for share, (low, high) in ((found.teacher, found.teacher_interval), (found.student, found.student_interval))
    )
    return f"{teacher} beside this run's {student}, on {counted(found.rows, 'row')} {_WORDS[found.origin]}"


def reliability_in_words(teacher: Reliability) -> str:
    """What became of its answers."""
    own = teacher.answers - teacher.checked
    if not teacher.weight:
        return f"{own:,} left out, as little better than chance"
    checks = f", by {teacher.checked:,} that people checked" * bool(teacher.checked)
    return f"{own:,} trained" + f", {teacher.corrected:,} of them corrected{checks}" * bool(teacher.corrected)
