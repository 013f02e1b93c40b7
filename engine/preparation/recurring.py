"""The lines that recur across a file, such as disclaimers, and those among them that predict a label."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from topotext.engine.reading.copies import text_key
from topotext.engine.records.tickets import Line

FEWEST_TEXTS = 3
_SMALLEST_SHARE = 0.005
_OFTEN_THE_REQUEST = 0.1
_SIGNIFICANCE = 0.01
_SIGNIFICANCE_OF_ONE_LABEL = 0.1
"""For a line whose texts all have the same label. A few labelled texts can show no more than this."""
_ENOUGH_TO_TEST = 20
_NEARLY_ALL = 0.9
_MARKUP = re.compile(r"^(#+ |<|\*\*|[-*] |\|)|(:|-->)$")
_ADDRESSEE = re.compile(r"(\w+)( [^\s,]+){1,3},")
_FIELD = re.compile(r"([^:]{1,30}): ?\S+( \S+){0,4}")
_TICKED = re.compile(r"[-*] \[[xX]\] ")


def line_key(line: str) -> int:
    """A hash that ignores case and spacing, and whom a line such as "Hello Ann," addresses."""
    addressed = _ADDRESSEE.fullmatch(line)
    return text_key(f"{addressed[1]} ," if addressed and line.istitle() else line)


def find_recurring(
    texts: Sequence[Sequence[Line]], labels: Sequence[tuple[str, ...] | None]
) -> tuple[frozenset[int], frozenset[int]]:
    """The keys of the lines to set aside, and of those so sure to predict a label that they are always kept."""
    keyed = [{line_key(line.text): line for line in lines if line.aside != "header"} for lines in texts]
    fewest = max(FEWEST_TEXTS, _SMALLEST_SHARE * len(texts))
    counts = Counter(chain.from_iterable(keyed))
    frequent = {key for key, count in counts.items() if count >= fewest}
    # A line that is often the rarest of its text is a common request, such as "Where is my order?".
    bodies = ([key for key, line in lines.items() if line.aside in (None, "quoted")] for lines in keyed)
    rarest = Counter(min(body, key=counts.__getitem__) for body in bodies if body)
    requests = {key for key in frequent if rarest[key] > max(1, _OFTEN_THE_REQUEST * counts[key])}
    labelled = [(lines.keys() & frequent, own) for lines, own in zip(keyed, labels, strict=True) if own is not None]
    chances = _chances(labelled)
    likely = {key for key, chance in chances.items() if chance <= 1}
    sure = {key for key, chance in chances.items() if chance * len(chances) <= 1}
    # A template usually does say something of the label, so it stays until enough labels show otherwise.
    tested = Counter(key for keys, _ in labelled for key in keys)
    untested = {key for key in frequent if tested[key] < _ENOUGH_TO_TEST and counts[key] < _NEARLY_ALL * len(texts)}
    templates = untested & _template_lines(keyed, counts, frequent) if labelled else set()
    return frozenset(frequent - requests - likely - templates - _answers(keyed)), frozenset(sure)


def _template_lines(texts: Sequence[dict[int, Line]], counts: Counter[int], frequent: set[int]) -> set[int]:
    """Those with markup, and those that mostly stand between the writer's own lines, as no greeting or footer does."""
    inside: Counter[int] = Counter()
    for lines in texts:
        body = [key for key, line in lines.items() if not line.aside]
        own = [at for at, key in enumerate(body) if key not in frequent] or [0]
        inside.update(key for at, key in enumerate(body) if own[0] < at < own[-1] or _MARKUP.search(lines[key].text))
    return {key for key in frequent if 2 * inside[key] > counts[key]}


def _answers(texts: Sequence[dict[int, Line]]) -> set[int]:
    """A form's answers say something with or without labels: ticked boxes, and "Name: value" where values differ."""
    values: dict[str, set[int]] = defaultdict(set)
    ticked = set()
    for key, line in chain.from_iterable(lines.items() for lines in texts):
        if _TICKED.match(line.text):
            ticked.add(key)
        elif not line.aside and (field := _FIELD.fullmatch(line.text)):
            values[field[1]].add(key)
    return ticked.union(*(keys for keys in values.values() if len(keys) > 1))


def _chances(labelled: Sequence[tuple[set[int], tuple[str, ...]]]) -> dict[int, float]:
    """For each key, its p-value over the level asked of it: Fisher's test, corrected for the number of labels."""
    from topotext.engine.scoring.significance import fisher_tails  # NumPy, which the app starts without.

    sizes = Counter(label for _, labels in labelled for label in labels or [""])
    having = Counter(key for keys, _ in labelled for key in keys)
    together = Counter((key, label) for keys, labels in labelled for key in keys for label in labels or [""])
    chances = dict.fromkeys(having, math.inf)
    for (key, label), both in together.items():
        if both > 1 and both * len(labelled) > having[key] * sizes[label]:
            p_value = fisher_tails(both, having[key], sizes[label] - both, len(labelled) - having[key])[1]
            level = _SIGNIFICANCE_OF_ONE_LABEL if both == having[key] else _SIGNIFICANCE
            chances[key] = min(chances[key], p_value * len(sizes) / level)
    return chances
