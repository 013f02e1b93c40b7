"""A teacher's names for groups of texts. They are suggestions, and label nothing."""

import time
from collections.abc import Callable, Sequence

import msgspec
from xxhash import xxh3_64_intdigest

from topotext.engine.errors import InputError
from topotext.engine.projects.answers import stored_answers
from topotext.engine.projects.edit_log import Answer, Answered
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.teacher.address import CHAT
from topotext.engine.teacher.asking import Asked
from topotext.engine.teacher.client import Teacher
from topotext.engine.teacher.prompts import EXAMPLE_LENGTH

_NAMING = "naming"


class Naming:
    """Each group is given as its words and its typical texts. A reply is saved under their hash, in no step."""

    def __init__(
        self,
        teacher: Teacher,
        edits: LabelEdits,
        groups: Sequence[tuple[Sequence[str], Sequence[str]]],
        labels: dict[str, str],
    ) -> None:
        self._teacher, self._edits, self.labels = teacher, edits, labels
        self.can_invent = teacher.address.protocol == CHAT
        if not self.can_invent and len(labels) < 2:
            cause = "System One only chooses among labels, and there are not two yet."
            raise InputError("No names to choose from", cause, f"Give an address that ends in {CHAT}.")
        groups = [(words, [" ".join(text[:EXAMPLE_LENGTH].split()) for text in texts]) for words, texts in groups]
        asked = (teacher.model, None if self.can_invent else sorted(labels))
        self._keys = [xxh3_64_intdigest(msgspec.json.encode([asked, group])) for group in groups]
        saved = (each for each in stored_answers(edits, undone=True) if each.protocol == _NAMING)
        self._names = {each.question: each.labels for each in saved}
        self.unnamed = {key: group for key, group in zip(self._keys, groups, strict=True) if key not in self._names}
        self.done = Asked(cached=len(groups) - len(self.unnamed))

    def run(self, on_progress: Callable[[Asked], object]) -> None:
        """Until the end, or until the teacher's `stop` is set."""
        for key, (words, texts) in self.unnamed.items():
            on_progress(self.done)
            if self._teacher.stop.is_set():
                return
            reply = self._teacher.name_group(words, texts, self.labels)
            answer = Answer("", reply.labels, time=time.time(), by=self._teacher.model, protocol=_NAMING, question=key)
            self._edits.append(Answered("", (answer,)))
            self._names[key] = reply.labels
            self.done.count(reply)

    def names(self) -> list[str | None]:
        return [found[0] if (found := self._names.get(key)) else None for key in self._keys]
