"""What a complex and its pieces are, in plain words."""

from rich.text import Text

from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pieces import NO_EFFECT, effect_colour, name, shown_word, weight
from topotext.engine.records.explanations import Explanation
from topotext.engine.topology.ablation import AblatedComplex, Attributions, Effect
from topotext.engine.topology.neighbourhood import Simplex, is_self_edge
from topotext.engine.wording import counted

TOO_LARGE_FOR_A_SHAPE = "Too many words or edges to read as a shape, so they are drawn as arcs."


def complex_title(whole: AblatedComplex, sentence: tuple[int, int] | None = None) -> str:
    """`sentence` is the drawn one's number from zero, and the count of them. Self edges are not counted."""
    left = whole.remaining
    counts = {"word": len(left.words), "edge": sum(edge.kind != "self" for edge in left.edges)}
    counts |= {"triangle": len(left.triangles), "hole": whole.holes}
    parts = [counted(count, noun) for noun, count in counts.items()]
    what = f"Sentence {sentence[0] + 1} of {sentence[1]} · in all " if sentence else "Complex · "
    return what + " · ".join([*parts, *([f"{len(set(whole.off.values()))} off"] if whole.off else [])])


def legend(attributions: Attributions, label: str | None, palette: Palette, as_shape: bool) -> Text:
    """How a shape shows the values, or what the arcs' row under the words holds."""
    parts = []
    if attributions.attention:
        marks = ("⠂⠂⠒⠒⠶⠶ bold", f"bold {palette.text}") if as_shape else ("▂▅█", palette.primary)
        parts.append(Text.assemble(marks, " attention"))
    if label is not None:
        signs = (("+ for", palette.success), ", ", ("− against ", palette.error))
        parts.append(Text.assemble("effect: " if as_shape else "effect in log-odds: ", *signs, shown_word(label)))
    return Text("   ", palette.muted).join(parts)


def describe_complex(shape: AblatedComplex, palette: Palette) -> Text:
    if shape.added:
        return Text("Without what is off, the words on either side meet and form new edges.", palette.muted)
    if shape.holes:
        return Text("Three words all linked make a triangle; a loop that none fills is a hole.", palette.muted)
    if shape.triangles:
        return Text("Edges follow the order of the text; three words all linked make a triangle.", palette.muted)
    if shape.rule.max_dim < 2 or (shape.rule.window == 2 and not shape.rule.merge_repeats):
        return Text("This run's settings make no triangles.", palette.muted)
    if not shape.off and (path := shape.closed_by_typing()):
        closing = (shown_word(shape.piece(path).words[-1], 14), f"bold {palette.text}")
        words = "No triangle (three words all linked). Typing ", closing, " next would close one."
        return Text.assemble(*words, style=palette.muted)
    return Text("No triangle: that takes three words, each linked to the other two.", palette.muted)


def describe_piece(
    shape: AblatedComplex,
    simplex: Simplex,
    attributions: Attributions,
    explanation: Explanation | None,
    palette: Palette,
) -> Text:
    """What it is, what the model makes of it, and what it is part of, with the most useful first."""
    kind, detail, context = (_word, _edge, _triangle)[len(simplex) - 1](shape, simplex)
    title = name(shape, simplex, 14).removeprefix("△ ").removesuffix(" ↺")
    words = Text.assemble(f"{kind} ", (title, f"bold {palette.accent}"), f"{detail}. ", style=palette.text)
    if simplex in shape.off:
        return words.append("Switched off.", palette.error)
    if simplex in shape.removed:
        return words.append("It was removed with a piece that is switched off.", palette.error)
    if simplex in shape.added:
        words.append("It formed when a word was switched off. ", palette.warning)
    if simplex in attributions.effects and explanation:
        words += _effect(attributions.effects[simplex], explanation, palette)
    if match := attributions.matches.get(simplex):
        resembled = " ".join(match.text[start:end] for start, end in match.spans)
        labels = shown_word(", ".join(match.labels) or "no label", 30)
        words.append(f"Resembles “{shown_word(resembled, 30)}” in a text labelled {labels}. ")
    if simplex in attributions.attention:
        words.append(f"Attention {weight(attributions.attention[simplex])}. ")
    return words.append(context, palette.muted)


def _effect(effect: Effect, explanation: Explanation, palette: Palette) -> Text:
    assert explanation.prediction and explanation.explained_label is not None
    now, label = explanation.prediction.probabilities[explanation.explained_label], explanation.explained_label
    if abs(effect.log_odds) < NO_EFFECT:
        return Text(f"Without it, {shown_word(label)} stays at {percent(now, 0)}. ")
    before, after = (percent(each, int(abs(effect.probability) < 0.1)) for each in (now, now - effect.probability))
    change = "falls" if effect.log_odds > 0 else "rises"
    if before == after:
        change = f"stays at {percent(now, 0)}, but {change} by {abs(effect.log_odds):.2f} in log-odds"
    else:
        change += f" from {before} to {after}"
    return Text.assemble(f"Without it, {shown_word(label)} ", (change, effect_colour(effect.log_odds, palette)), ". ")


def _word(shape: AblatedComplex, word: Simplex) -> tuple[str, str, str]:
    times, linked = len(shape.shape.words[word[0]].spans), len(shape.neighbours(word))
    context = f"Linked to {counted(linked, 'word') if linked else 'no other word'}"
    if triangles := sum(len(coface) == 3 for coface in shape.cofaces(word)):
        context += f", and a corner of {counted(triangles, 'triangle')}"
    return "Word", f", used {_times(times)}" if times > 1 else "", context + "."


def _edge(shape: AblatedComplex, edge: Simplex) -> tuple[str, str, str]:
    if is_self_edge(edge):
        return "Self edge of", "", "Every word has one, which passes its own state on to the next layer."
    copies = shape.edges[edge]
    detail = ", to a new word" if copies[0].kind == "forward" else ", to a word already used"
    if len(copies) > 1:
        detail += f", {_times(len(copies))} in all"
    context = ""
    if triangles := len(shape.cofaces(edge)):
        context = f"A side of {counted(triangles, 'triangle')}."
    elif shape.rule.max_dim == 2 and (path := shape.open_triangle(*edge) or shape.open_triangle(*edge[::-1])):
        first, _, last = (shown_word(word, 14) for word in shape.piece(path).words)
        context = f"An edge between “{first}” and “{last}” would close a triangle."
    return f"{copies[0].kind.title()} edge", detail, context


def _triangle(shape: AblatedComplex, triangle: Simplex) -> tuple[str, str, str]:
    detail = ", a cycle" if shape.is_cycle(triangle) else ", with no cycle"
    if shape.has_two_way_side(triangle):
        detail += " and a side that runs both ways" if shape.is_cycle(triangle) else " but a side that runs both ways"
    types = shape.triangles[triangle].types
    seen = f"Type {types[0]} from each edge" if len(set(types)) == 1 else f"Types {', '.join(map(str, types))}, by edge"
    return "Triangle", detail, f"Three words, all linked. {seen}."


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{count:,} times"
