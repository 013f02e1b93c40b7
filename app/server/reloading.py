"""The model in service, and taking up a new one while the old one goes on answering."""

import gc
import signal
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread

from topotext.app.server.loaded_model import LoadedModel
from topotext.app.server.metrics import Metrics
from topotext.app.server.schemas import Limits
from topotext.engine.errors import InputError, TopotextError, as_topotext_error
from topotext.engine.files import typed_path
from topotext.engine.inference.fallback import FallbackChoice
from topotext.engine.jobs.export import copy_run
from topotext.engine.records.runs import LIVE
from topotext.engine.runs.folder import ENCODER, MANIFEST, METRICS, ROWS, SETTINGS, WEIGHTS, Run
from topotext.engine.runs.store import find_run

_WATCH_SECONDS = 0.5
_LIMITS, _AS_STORED = Limits(), FallbackChoice()

Files = list[tuple[object, ...]]
Tell = Callable[[str], object]


class Reloader:
    """RUN is looked up afresh each time, so a link can be pointed at another export, and `latest` moves on."""

    def __init__(self, reference: str, choice: FallbackChoice = _AS_STORED, limits: Limits = _LIMITS):
        self.limits, self.metrics = limits, Metrics()
        self._reference, self._choice = reference, choice
        self._is_folder = Run(typed_path(reference)).exists
        self._tried = self._seen = self._files()
        self.current = self._loaded(self._find())

    def reload(self) -> None:
        """Raises, and keeps the old model, unless the new one loads whole and answers."""
        self._tried = self._files()
        run = self._find()
        if run.status() in LIVE:
            raise InputError("Run in use", f"{run.manifest().name} is still training.")
        model = self._loaded(run)
        if self._files() != self._tried:
            raise InputError("Run in use", f"{run.path} changed while it was being read.")
        self.current = model

    def has_changed(self) -> bool:
        """Whether the files are new, and as they were at the last call: a copy in progress is left alone."""
        earlier, self._seen = self._seen, self._files()
        return bool(self._seen) and self._tried != self._seen == earlier

    @contextmanager
    def listening(self, watch: bool, say: Tell, warn: Tell) -> Iterator[None]:
        """Reload on SIGHUP and, with `watch`, whenever the files change."""
        wanted: SimpleQueue[bool] = SimpleQueue()  # Unlike an Event, it is safe to use in a signal's handler.

        def work() -> None:
            while True:
                try:
                    if not wanted.get(timeout=_WATCH_SECONDS if watch else None):
                        return
                except Empty:
                    if not self.has_changed():
                        continue
                with suppress(OSError):  # SIGHUP also comes when the terminal has gone.
                    self._reload_and_tell(say, warn)

        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: wanted.put(True))
        thread = Thread(target=work, name="reload")
        thread.start()
        try:
            yield
        finally:
            wanted.put(False)
            thread.join()

    def _reload_and_tell(self, say: Tell, warn: Tell) -> None:
        old = self.current
        try:
            self.reload()
        except Exception as error:
            self.metrics.reloads.labels("refused").inc()
            problem = as_topotext_error(error)
            warn(f"Refused the new model, and still serving {self.current.description.id}. {problem.cause}")
        else:
            self.metrics.reloads.labels("taken").inc()
            say(f"Now serving {self.current.description.id}.")
            if self.current.has_texts and not old.has_texts:
                warn("This one has its training texts, and /explain quotes them.")
            while old.predictions_pending or old.explanations_pending:
                time.sleep(0.05)
        del old
        gc.unfreeze()  # A model refers to itself, so only the collector frees an old one.
        gc.collect()

    def _loaded(self, run: Run) -> LoadedModel:
        """An export is served from a copy: writing over an encoder that is mapped into memory ends the process."""
        with ExitStack() as cleanup:

            def keep(run: Run) -> Run:
                if any(each.encoder() for each in (run, *(run.fallback() or ())[:1])):
                    with suppress(OSError):  # A container may have nowhere to write.
                        folder = TemporaryDirectory(prefix="topotext-", ignore_cleanup_errors=True)
                        return copy_run(run, Path(cleanup.enter_context(folder)))
                return run

            source, run = run.path, keep(run)
            try:
                predictor = self._choice.load(run, self._choice.open(run, keep))
                model = LoadedModel(run, predictor, self.limits, self.metrics)
            except TopotextError as error:
                raise type(error)(error.title, error.cause.replace(str(run.path), str(source)), error.advice) from error
            weakref.finalize(model, cleanup.pop_all().close)
        return model

    def _find(self) -> Run:
        if self._is_folder:  # While it is being replaced, a listed run of the same name must not stand in for it.
            return Run(typed_path(self._reference).resolve())
        return find_run(self._reference, needs_weights=True)

    def _files(self) -> Files:
        """What tells one state of the run from another. Empty while it is missing or training."""
        try:
            run = self._find()
            paths = [run.path / name for name in (MANIFEST, SETTINGS, WEIGHTS, METRICS, ROWS)]
            found = {path: path.stat() for path in [*paths, *sorted((run.path / ENCODER).rglob("*"))] if path.exists()}
            if not run.exists or run.status() in LIVE:
                return []
        except (TopotextError, OSError):
            return []
        return [(path, each.st_ino, each.st_size, each.st_mtime_ns) for path, each in found.items()]
