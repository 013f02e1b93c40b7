"""Entries that a drawing thread could not save at once, since the database was locked. Another thread saves them.

Every reader in this process sees them meanwhile, and the process does not end before they are saved.
"""

import threading
from collections import Counter
from collections.abc import Callable

from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.projects.database import InUse
from topotext.engine.projects.edit_log import EditLog, Entry
from topotext.engine.wording import counted

_QUIET_SECONDS = 0.5
"""A shorter delay is not worth a word."""

_changed = threading.Condition()
_unsaved: dict[str, list[Entry]] = {}
failures: Counter[str] = Counter()
"""By source, how often entries were given up, which readers must then forget."""


def unsaved(source: str) -> list[Entry]:
    with _changed:
        return list(_unsaved.get(source, ()))


def waiting_sources() -> list[str]:
    with _changed:
        return list(_unsaved)


def wait_until_saved(source: str) -> None:
    with _changed:
        _changed.wait_for(lambda: source not in _unsaved)


def save_later(source: str, entry: Entry, on_delay: Callable[[TopotextError], object]) -> None:
    with _changed:
        if source not in _unsaved:
            _unsaved[source] = []
            threading.Thread(target=_save, args=(source, on_delay)).start()
        _unsaved[source].append(entry)


def _save(source: str, on_delay: Callable[[TopotextError], object]) -> None:
    log = EditLog(source)
    notice = threading.Timer(_QUIET_SECONDS, on_delay, [InUse.of(log.path)])
    notice.start()
    while True:
        entries = unsaved(source)
        try:
            with log.writing():
                for entry in entries:
                    log.append(entry)
        except InUse:
            continue
        except Exception as error:
            failures[source] += 1
            shown = as_topotext_error(error)
            on_delay(TopotextError(f"{counted(len(entries), 'edit')} could not be saved", shown.cause, shown.advice))
        with _changed:
            del _unsaved[source][: len(entries)]
            if not _unsaved[source]:
                del _unsaved[source]
                notice.cancel()
                _changed.notify_all()
                return
