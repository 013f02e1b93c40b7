"""How a text differs from the one that was pinned."""

from difflib import SequenceMatcher

from rich.text import Text

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import visible

_WORDS_COMPARED = 200
_CONTEXT = 3


def draw_difference(before: str, after: str, palette: Palette) -> Text:
    """Removed words are struck out and added ones underlined. Long unchanged stretches give way to an ellipsis."""
    old, new = (visible(text).split(maxsplit=_WORDS_COMPARED)[:_WORDS_COMPARED] for text in (before, after))
    if old == new:
        return Text(" ".join(old), palette.muted)
    parts = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        words = old[start:end]
        if change == "equal":
            lead, trail = _CONTEXT * (start + new_start > 0), _CONTEXT * (end < len(old) or new_end < len(new))
            if len(words) > lead + trail + 2:
                words[lead : len(words) - trail] = ["…"]
            parts.append(Text(" ".join(words), palette.muted))
            continue
        if words:
            parts.append(Text.assemble("−", (" ".join(words), "strike"), style=palette.error))
        if new_start < new_end:
            parts.append(Text.assemble("+", (" ".join(new[new_start:new_end]), "underline"), style=palette.success))
    return Text(" ").join(parts)
