"""`topotext inspect`: a text's complex, and what a run makes of it."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from topotext.app.cli.options import Device, Force, Json, switch
from topotext.app.cli.output import print_json, results, say, show, warn
from topotext.engine.errors import InputError
from topotext.engine.limits import check_text_length
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.questions import Question
from topotext.engine.runs.folder import Run
from topotext.engine.runs.protected import check_replaceable, write_output
from topotext.engine.runs.store import find_run
from topotext.engine.topology.ablation import AblatedComplex, ablate_named
from topotext.engine.topology.neighbourhood import Simplex
from topotext.engine.topology.sentences import Sentences
from topotext.engine.topology.tokens import words_of
from topotext.engine.wording import counted

if TYPE_CHECKING:
    from rich.panel import Panel

    from topotext.app.drawing.palette import Palette
    from topotext.app.drawing.token_attention import AttentionCursor
    from topotext.engine.inference.explainer import Explainer

_SVG_WIDTH = 100
_SENTENCE_HELP = "Of a long text, draw this sentence's complex, not that of the one that matters most."
_MESSAGES_HELP = "Draw each layer's messages to this word or edge (two words), not to the word with most attention."
_OFF_HELP = "Switch off a word, an edge (two words) or a triangle (three). Repeatable."


def inspect(
    text: Annotated[str, Argument(metavar="TEXT", help="The text to explain.")],
    run: Annotated[str | None, Option(metavar="RUN", help="A run's name, its folder, or latest.")] = None,
    label: Annotated[
        str | None, Option(metavar="LABEL", help="The label to explain, if not the predicted one.")
    ] = None,
    off: Annotated[list[str] | None, Option(metavar="WORDS", help=_OFF_HELP)] = None,
    layer: Annotated[
        int | None, Option(min=1, metavar="N", help="Show the transformer's own attention in this layer.")
    ] = None,
    head: Annotated[int | None, Option(min=1, metavar="N", help="Show one head of that layer, not their mean.")] = None,
    svg: Annotated[Path | None, Option(metavar="FILE", help="Also save the drawing as SVG.")] = None,
    device: Device = None,
    as_json: Json = False,
    sentence: Annotated[int | None, Option(min=1, metavar="N", help=_SENTENCE_HELP)] = None,
    whole: Annotated[bool, switch("--whole", help="Draw the whole complex of a long text.")] = False,
    arcs: Annotated[bool, switch("--arcs", help="Draw the words in reading order, and the edges as arcs.")] = False,
    messages_to: Annotated[str | None, Option(metavar="WORDS", help=_MESSAGES_HELP)] = None,
    force: Force = False,
) -> None:
    """Draw a text's complex. With a run, also its attention, effects and prediction."""
    from topotext.app.drawing.inspection import draw_inspection
    from topotext.app.drawing.palette import ANSI
    from topotext.app.drawing.prediction import notices
    from topotext.app.drawing.shape_layout import add_geometry

    text = os.fsencode(text).decode(errors="replace")
    check_text_length(text)
    if svg and (svg.is_dir() or not svg.parent.is_dir()):
        raise InputError("Cannot save there", f"{svg} is not a file in an existing folder.", "Give another path.")
    if svg:
        check_replaceable(svg, force)
    if sentence and whole:
        raise InputError("Which complex?", "--sentence and --whole exclude each other.", "Give one of them.")
    if run is None and (label is not None or layer or head or messages_to is not None):
        raise InputError("No run given", "--label, --layer, --head and --messages-to ask a model.", "Add --run latest.")
    found = None if run is None else find_run(run, needs_weights=True)
    if found and messages_to is not None and not found.settings().passes_messages:
        advice = "Train with --set network=message-passing, or leave out --messages-to."
        raise InputError("No messages to show", "This run passes no messages over the complex.", advice)
    explainer = _load(found, label, device) if found else None
    given = explainer.given_text(text) if explainer else text
    shape = ablate_named(given, found.settings().complex_rule if found else ComplexRule(), off or [])
    receiver = None if messages_to is None else _receiver(shape, messages_to)
    question = Question(text, label, tuple(dict.fromkeys(shape.off.values())), bool(layer or head), layers=True)
    explanation = explainer.explain(question) if explainer else Explanation.of(shape.remaining)
    explanation.off = question.off
    cursor = _attention_cursor(explanation, layer or 1, head) if question.token_attention else None
    draw = partial(
        draw_inspection,
        shape,
        explanation,
        cursor=cursor,
        arcs=arcs,
        receiver=receiver,
        sentence=None if whole else _sentence(shape, explanation, sentence),
    )

    warn(*notices(shape.shape, explanation))
    if as_json:
        add_geometry(explanation, shape)
        print_json(explanation.as_json())
    else:
        show(*draw(results.width, ANSI))
    if svg:
        write_output(svg, _as_svg(draw).encode(), force)
        say(f"Saved {svg}")


def _receiver(shape: AblatedComplex, named: str) -> Simplex:
    words = tuple(words_of(named))
    if len(words) in (1, 2) and (found := [each for each in shape.find(Piece(words)) if each not in shape.removed]):
        return found[0]
    cause = f"{named!r} is not a word or an edge of this text, or is switched off."
    raise InputError("No such piece", cause, 'Name an edge by its two words, as in --messages-to "not good".')


def _sentence(shape: AblatedComplex, explanation: Explanation, asked: int | None) -> int | None:
    """The sentence to draw, from zero, or None for a text that is short enough to draw whole."""
    sentences = Sentences(shape)
    if asked and asked > max(len(sentences), 1):
        cause = f"The text is drawn in {counted(max(len(sentences), 1), 'part')}."
        raise InputError("No such sentence", cause, "Count from 1, or leave out --sentence.")
    if not sentences:
        return None
    if not asked and (top := explanation.top_sentence) and (start := shape.shape.text.find(top.text)) >= 0:
        return sentences.at(start + len(top.text) // 2)
    return asked - 1 if asked else sentences.strongest(shape.attributions(explanation).effects)


def _load(run: Run, label: str | None, device: str | None) -> "Explainer":
    labels = run.manifest().labels
    if label is not None and label not in labels:
        some = ", ".join(labels[:20]) + (", …" if len(labels) > 20 else "")
        raise InputError("Unknown label", f"The run has no label {label!r}.", f"Choose from {some}.")
    from topotext.engine.inference.explainer import Explainer

    return Explainer.load(run, device=device or "auto")


def _attention_cursor(explanation: Explanation, layer: int, head: int | None) -> "AttentionCursor":
    from topotext.app.drawing.token_attention import AttentionCursor

    attention = explanation.token_attention
    if attention is None:
        cause = "This run has no transformer attention for this text."
        raise InputError("No attention to show", cause, "Leave out --layer and --head.")
    layers, heads = len(attention.weights), len(attention.weights[0])
    if layer > layers or (head or 1) > heads:
        raise InputError("No such head", f"The transformer has {layers} layers of {heads} heads.", "Count from 1.")
    return AttentionCursor(layer - 1, (head or 0) - 1).at_start(attention)


def _as_svg(draw: Callable[[int, "Palette"], Iterable["Panel"]]) -> str:
    from io import StringIO

    from rich.color import Color
    from rich.console import Console
    from rich.terminal_theme import TerminalTheme

    from topotext.app.tui.themes import own_themes, palette_of

    palette = palette_of(own_themes()[0].to_color_system().generate())
    background, foreground = (Color.parse(colour).get_truecolor() for colour in (palette.background, palette.text))
    theme = TerminalTheme(background, foreground, normal=[foreground] * 8)
    console = Console(file=StringIO(), record=True, width=_SVG_WIDTH)
    console.print(*draw(_SVG_WIDTH, palette))
    return console.export_svg(title="topotext inspect", theme=theme)
