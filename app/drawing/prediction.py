"""A model's answer as bars, with what it was before, and a second run's next to it."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import shown_word, weight
from topotext.app.drawing.text import cut, paragraph, plain
from topotext.engine.records.complexes import Complex
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.predictions import Prediction
from topotext.engine.wording import quoted

_REASONS = {
    "blank": "there is no text to read",
    "unfamiliar": "unlike the training texts",
    "uncertain": "confidence below the threshold",
}


class RunAnswer(NamedTuple):
    """One run's column."""

    run: str
    now: Prediction | None
    """None while the run has not answered."""
    before: Prediction | None = None


def answer_in_words(prediction: Prediction) -> str:
    labels = ", ".join(shown_word(label, 30) for label in prediction.guess)
    if prediction.abstained and prediction.parent:
        return f"{shown_word(prediction.parent, 30)} ({labels}?)"
    if prediction.abstained:
        return f"abstains ({labels}?)" if labels else "no answer"
    return labels or "no label applies"


def notices(shape: Complex, explanation: Explanation | None) -> list[str]:
    own = explanation.notices if explanation else []
    return [*own, *["The complex holds only the start of this text."] * shape.truncated]


def draw_prediction(
    columns: Sequence[RunAnswer], explanation: Explanation, width: int, palette: Palette
) -> PaneContent:
    """`explanation` is the first run's. Its explained label has a mark."""
    answers = [answer for column in columns for answer in column[1:] if isinstance(answer, Prediction)]
    highest: dict[str, float] = {}
    for answer in answers:
        for label, probability in answer.probabilities.items() if answer.reason != "blank" else ():
            highest[label] = max(probability, highest.get(label, 0))
    labels = sorted(highest, key=lambda label: -highest[label])
    ticks = any(answer.labels is not None for answer in answers)
    numbers = [6 + 2 * ticks + 4 * bool(column.before) for column in columns]
    longest = max(map(cell_len, labels), default=0)
    name_width = max(min(longest, 30, width - 2 - sum(numbers) - 7 * len(columns)), min(longest, 8))
    bar_width = min(max((width - 2 - name_width - sum(numbers)) // len(columns) - 1, 0), 40)

    def row(number: int) -> Text:
        label = labels[number]
        first = columns[0].now
        style = f"bold {palette.text}" if first and label in first.guess else palette.text
        line = Text.assemble(("▸ " if label == explanation.explained_label else "  ", palette.accent))
        line += cut(Text.assemble((shown_word(label, name_width), style)), name_width, pad=True)
        for index, column in enumerate(columns):
            line += _cell(label, column, bar_width, numbers[index], palette.series(index), palette)
        return cut(line, width)

    head = []
    for column in columns:
        if column.now and column.now.reason:
            who = f"{shown_word(column.run)} abstains" if len(columns) > 1 else "Abstains"
            parent = f", but confident of {shown_word(column.now.parent, 30)}" if column.now.parent else ""
            head += paragraph(Text(f"{who}: {_REASONS[column.now.reason]}{parent}.", palette.warning), width, 2)
        elif column.now and column.now.rule:
            words = f"The rule {quoted(column.now.rule)} gives {answer_in_words(column.now)}. The bars are the model's."
            head += paragraph(plain(words, palette.accent), width, 2)
    if len(columns) > 1:
        names = Text(" " * (2 + name_width))
        for index, column in enumerate(columns):
            heading = plain(column.run, palette.series(index), bar_width + numbers[index])
            names += cut(Text(" ") + heading, bar_width + bool(bar_width) + numbers[index], pad=True)
        head.append(cut(names, width))
    return PaneContent(head, labels, row, _branches(explanation, width, palette))


def _cell(label: str, column: RunAnswer, bar_width: int, number_width: int, colour: str, palette: Palette) -> Text:
    now, before = column.now, column.before
    if now is None or label not in now.probabilities:
        return Text(("–" if now else "…").rjust(bar_width + bool(bar_width) + number_width), palette.muted)
    is_chosen = label in now.guess
    filled = thin_bar(now.probabilities[label], bar_width)
    cell = Text.assemble((f" {filled}" if bar_width else "", colour if is_chosen else palette.muted))
    number = Text()
    if before and before.reason != "blank" and label in before.probabilities:
        was = round(100 * before.probabilities[label])
        number.append(f"{was}→" * (was != round(100 * now.probabilities[label])), palette.muted)
    number.append(percent(now.probabilities[label], 0), f"bold {palette.text}" if is_chosen else palette.text)
    if now.labels is not None:
        number.append(" ✓" if is_chosen else "  ", colour)
    return cell.append(" " * (number_width - number.cell_len)) + number


def describe_weights(explanation: Explanation) -> str:
    """How the branches' probabilities, in the order in which they are shown, make the final one."""
    weights = explanation.branch_weights
    if len(explanation.branches) < 2 or weights.keys() != explanation.branches.keys():
        return ""
    return "geometric mean, weights " + " ".join(weight(weights[branch]) for branch in explanation.branches)


def _branches(explanation: Explanation, width: int, palette: Palette) -> list[Text]:
    """What each branch alone gives the explained label."""
    label, branches = explanation.explained_label, explanation.branches
    if label is None or len(branches) < 2:
        return []
    parts = [f"{branch} {percent(probabilities[label], 0)}" for branch, probabilities in branches.items()]
    return [plain(" · ".join(parts), palette.muted, width)]
