"""From a text and its possible labels to a teacher's reply. It stores nothing."""

import re
import threading
from collections.abc import Callable, Sequence
from itertools import count, islice

from msgspec.structs import replace

from topotext.engine.errors import InputError, TopotextError, as_topotext_error
from topotext.engine.projects.label_reader import LabelReader, bare, could_be_label
from topotext.engine.records.teacher import Question, Reply
from topotext.engine.tables.cells import storable
from topotext.engine.teacher import prompts
from topotext.engine.teacher.address import CHAT, KEY_VARIABLE, Address
from topotext.engine.teacher.protocols import TIMED_OUT, Chat, Failure, SystemOne, Written, is_too_long
from topotext.engine.wording import quoted

FEWEST_OPTIONS, MOST_OPTIONS = 5, 200
SECONDS = 120
CUT = "the server read only part of the prompt"

_FEWER_OPTIONS = 64, 26, 10
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60
_MOST_BYTES_A_TOKEN = 9
_SMALLEST_CONTEXT = 500
_LONGEST_NAME = 60


class TeacherError(TopotextError):
    is_final = False
    """Whether any other text would fare the same."""
    is_refusal = False
    """Whether the server is working, and will not take this request."""


class Teacher:
    """Threads may share one. `seconds` bounds each request. Setting `stop` ends the wait before a retry."""

    def __init__(
        self, address: Address, model: str, seconds: float = SECONDS, retries: int = 3, most_options: int = MOST_OPTIONS
    ) -> None:
        self.address, self.model, self.most_options = address, storable(model.strip()), most_options
        if not self.model:
            raise InputError("Which model?", "A teacher needs a model's name.", "Give the one that its server uses.")
        try:
            from topotext.engine.teacher.connection import Connection

            self._connection = Connection(address, seconds)
            self._protocol = (Chat if address.protocol == CHAT else SystemOne)(address, self.model, self._connection)
        except ModuleNotFoundError as error:
            raise as_topotext_error(error) from None
        self._retries, self.stop = retries, threading.Event()
        self._fullest = 0, 0
        """The most tokens that the server has read, and the bytes of the first prompt for which it did."""

    def ask(self, question: Question) -> Reply:
        most = self.most_options
        while True:
            sent = replace(question, labels=dict(islice(question.labels.items(), most)))
            try:
                written = self._patiently(self._protocol.ask, sent)
                break
            except Failure as failure:
                if not (most := self._fewer_options(failure, len(sent.labels))):
                    raise self._error(failure) from None
        self.most_options = min(most, self.most_options)
        reader = LabelReader(sent.labels)
        probabilities = {name: p for name, p in written.probabilities.items() if name in sent.labels and 0 <= p <= 1}
        return self._reply(written, reader.labels(written.text, sent.multi_label), probabilities)

    def name_group(self, words: Sequence[str], texts: Sequence[str], labels: dict[str, str]) -> Reply:
        """One of the labels, or a new name. System One can only choose."""
        if not isinstance(self._protocol, Chat):
            return self.ask(Question(prompts.group_text(words, texts), labels))
        labels = dict(islice(labels.items(), self.most_options))
        try:
            written = self._patiently(self._protocol.complete, prompts.naming_messages(words, texts, labels))
        except Failure as failure:
            raise self._error(failure) from None
        name = storable(self._connection.without_secrets(bare(written.text)))
        is_name = 0 < len(name) <= _LONGEST_NAME and name.isprintable() and could_be_label(written.text)
        return self._reply(
            written, LabelReader(labels).labels(written.text, False) or ((name,) if is_name else None), {}
        )

    def close(self) -> None:
        self._connection.close()

    def _patiently(self, send: Callable[..., Written], request: object) -> Written:
        for attempt in count():
            try:
                return send(request)
            except Failure as failure:
                may_pass = failure.status in (0, 200, 408, 409, 429) or failure.status >= 500
                wait = max(_FIRST_WAIT * 2**attempt, failure.wait)
                # A request that timed out may have been paid for.
                retries = min(self._retries, 1) if failure.detail == TIMED_OUT else self._retries
                if not may_pass or attempt >= retries or wait > _LONGEST_WAIT or self.stop.wait(wait):
                    raise
        raise AssertionError

    def _fewer_options(self, failure: Failure, sent: int) -> int:
        """How many to try next, or 0. A server that refuses a number of options often says how many it takes."""
        is_about_options = re.search(r"option|choice|criteri|label|question|enum", failure.detail, re.IGNORECASE)
        if failure.status not in (400, 413, 422) or not is_about_options or is_too_long(failure.detail):
            return 0
        named = [
            number for number in map(int, re.findall(r"\b\d{1,4}\b", failure.detail)) if FEWEST_OPTIONS <= number < sent
        ]
        return max(named or [number for number in _FEWER_OPTIONS if number < sent], default=0)

    def _reply(self, written: Written, labels: tuple[str, ...] | None, probabilities: dict[str, float]) -> Reply:
        problem = ""
        if self._was_cut(written):
            labels, probabilities, problem = None, {}, CUT
        elif labels is None:
            said = self._connection.without_secrets(written.text.strip())
            problem = f"it answered {quoted(said, 60)}" if said else "its answer was empty"
        return Reply(labels, problem, probabilities, written.tokens_in, written.tokens_out)

    def _was_cut(self, written: Written) -> bool:
        """It read fewer tokens than any tokenizer would make, or again its most so far, of a longer prompt."""
        if not (read := written.tokens_in):
            return False
        prompt = " ".join(" ".join(written.prompt).split())
        size = len(re.sub(r"(.)\1{3,}", r"\1", prompt).encode(errors="replace"))  # A ruled line is a token or two.
        # A decision model may count the text alone, since the options are no part of its input.
        is_text_alone = (
            not isinstance(self._protocol, Chat) and 0.5 <= read / (len(written.prompt[-1].split()) or 1) <= 4
        )
        if read > self._fullest[0]:
            self._fullest = read, size
        is_full = _SMALLEST_CONTEXT <= read == self._fullest[0] and size > 1.1 * self._fullest[1]
        return is_full or (read * _MOST_BYTES_A_TOKEN < size and not is_text_alone)

    def _error(self, failure: Failure) -> TeacherError:
        status, detail = failure.status, " ".join(self._connection.without_secrets(failure.detail).split())[:300]
        cause, advice = f"it answered {status} {detail}".rstrip(" ."), "Try again later."
        if failure.detail == TIMED_OUT:
            cause, advice = detail, "Allow it more time, or send fewer labels or examples."
        elif status in (0, 200):
            cause, advice = detail.rstrip("."), "Check the address, and that the server is running."
        elif status in (401, 403):  # Its words may quote a part of the key.
            cause, advice = f"it refused access ({status})", f"Put a key for this server in {KEY_VARIABLE}."
        elif 300 <= status < 400:
            cause, advice = f"it redirects ({status}), which is not followed", "Give the address that answers."
        elif is_too_long(detail):
            advice = "Give the server a longer context, or send fewer labels or examples."
        elif status < 500 and status != 429:
            advice = "Check the address and the model's name."
        error = TeacherError("No answer from the teacher", f"{self.address}: {cause}.", advice)
        error.is_final = 300 <= status < 400 or status in (401, 402, 403, 404, 405) or failure.wait > _LONGEST_WAIT
        error.is_refusal = status in (400, 413, 422)
        return error
