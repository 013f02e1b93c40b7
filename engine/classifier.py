"""The Python API, in scikit-learn's conventions."""

import dataclasses
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from topotext.engine import presets
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import read_files
from topotext.engine.jobs.export import copy_run
from topotext.engine.migrations import pickles
from topotext.engine.projects.names import parse_names
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Question
from topotext.engine.records.scores import Metrics
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.kept_policy import settings_to_repeat
from topotext.engine.settings import DATA_SETTINGS, Settings
from topotext.engine.splits.assignment import split_rows
from topotext.engine.splits.in_memory import LabelNames, name_of, read_labels, read_texts, read_training_texts

if TYPE_CHECKING:
    from topotext.engine.inference.explainer import Explainer


class Classifier(ClassifierMixin, BaseEstimator):
    """A text classifier. It trains in this process, into a run folder that `save` keeps.

    `settings` takes anything that `topotext train --set` does. A label is a string, a number or a bool, and comes
    back as it came. None marks a text as unlabelled. A list for each text, or an indicator matrix, makes the task
    multi-label, and so does `multi_label`. Texts are a list, a series, or a frame or array of one column. With
    `text_columns`, such as a subject and a body, they may also be a frame or a list of dicts that has those.
    `X` and `y` are scikit-learn's names for `texts` and `labels`.

    `fallback` answers the texts that this model is unsure of, which are `fallback_share` of them. It is a run's name
    or folder, or another Classifier, a clone of which `fit` trains on the same texts.
    """

    def __init__(
        self,
        model: str = "cscn",
        preset: str = "fast",
        *,
        encoder: str | PathLike[str] | None = None,
        seed: int = 0,
        device: str = "auto",
        settings: Mapping[str, Any] | None = None,
        text_columns: str | Sequence[str] | None = None,
        multi_label: bool = False,
        fallback: "str | PathLike[str] | Classifier | None" = None,
        fallback_share: float | None = None,
    ) -> None:
        self.model = model
        self.preset = preset
        self.encoder = encoder
        self.seed = seed
        self.device = device
        self.settings = settings
        self.text_columns = text_columns
        self.multi_label = multi_label
        self.fallback = fallback
        self.fallback_share = fallback_share

    def set_params(self, **params: Any) -> Self:
        """`settings__NAME` sets one of `settings`, as a grid search does."""
        nested = {key: value for key, value in params.items() if key.startswith("settings__")}
        super().set_params(**{key: value for key, value in params.items() if key not in nested})
        if nested:
            self.settings = {**(self.settings or {}), **{k.removeprefix("settings__"): v for k, v in nested.items()}}
        return self

    def fit(
        self,
        texts: Iterable[str] | None = None,
        labels: Iterable[Any] | None = None,
        *,
        unlabelled: Iterable[str] | None = None,
        validation: tuple[Iterable[str], Iterable[Any]] | None = None,
        label_names: Iterable[Any] | Mapping[Any, str] | None = None,
        X: Iterable[str] | None = None,
        y: Iterable[Any] | None = None,
    ) -> Self:
        """Train, and calibrate on `validation`, a pair of texts and labels.

        Without it, small data is calibrated out of fold, as on the command line, and larger data on a tenth of it.
        `label_names` are labels that need no example, so `labels` may be None; a mapping gives their descriptions.
        """
        settings, reader = self._resolve_settings(), LabelNames()
        names = reader.described(() if label_names is None else label_names)
        strings = read_training_texts(_either(texts, X, "texts and X"), settings.text_column)
        values, columns = read_labels(
            _either(labels, y, "labels and y"), len(strings), list(reader.values.values()) or None
        )
        rows = reader.rows(strings, values, "train" if validation else None)
        if validation:
            strings = read_training_texts(validation[0], settings.text_column)
            rows += reader.rows(strings, read_labels(validation[1], len(strings), columns).labels, "validation")
        rows += [
            Row(text) for text in read_training_texts(() if unlabelled is None else unlabelled, settings.text_column)
        ]
        return self._train(settings, rows, reader, names, columns)

    def _train(
        self, settings: Settings, rows: list[Row], reader: LabelNames, names: dict[str, str], columns: list[Any] | None
    ) -> Self:
        from topotext.engine.inference.fallback_run import check_pair
        from topotext.engine.jobs.fit import train_run

        dataset = Dataset(name="python", source="", rows=rows, multi_label=reader.multi_label or settings.multi_label)
        split = split_rows(dataset, settings, names=parse_names(settings.label) | names, draw_test=False)
        folder = _TemporaryFolder()
        run = store.write_run(
            folder.path,
            split,
            settings,
            name=f"python-{settings.model}",
            label_values=[reader.values.get(label, label) for label in split.labels],
            indicator_columns=columns,
        )
        second = None
        if isinstance(self.fallback, Classifier):
            second = clone(self.fallback)
            second.text_columns = second.text_columns or settings.text_column or None
            second.multi_label |= settings.multi_label
            second._train(second._resolve_settings(), rows, reader, names, columns)
        fallback = second._run if second else self._named_fallback()
        if fallback:
            check_pair(run, fallback)
        train_run(run)
        for notice in History(run).notices:
            warnings.warn(notice.message, stacklevel=3)
        self._adopt(run, fallback, self.fallback_share)
        self._folder, self._second = folder, second  # Their folders last as long as they do.
        return self

    def predict(self, texts: Iterable[str] | None = None, *, X: Iterable[str] | None = None) -> np.ndarray:
        """The best guess for each text, abstaining or not, and None for a blank one.

        In a multi-label task it is a list for each text, or an indicator matrix where `fit` was given one.
        """
        guesses = self._guesses(_either(texts, X, "texts and X"))
        if self._indicator:
            cells = [[label in guess for label in self.classes_.tolist()] for guess in guesses]
            return np.array(cells, int).reshape(len(guesses), len(self.classes_))
        if any(isinstance(guess, str | list | None) for guess in guesses):
            return np.fromiter(guesses, object, len(guesses))
        return np.array(guesses, self.classes_.dtype)

    def predict_proba(self, texts: Iterable[str] | None = None, *, X: Iterable[str] | None = None) -> np.ndarray:
        """Calibrated probabilities [texts, labels], with the columns in the order of `classes_`."""
        predictor, strings = self._loaded().predictor, self._texts(_either(texts, X, "texts and X"))
        if self._fallback:
            answers = [[*each.probabilities.values()] for each in predictor.classify(strings)]
            probabilities = np.array(answers).reshape(len(strings), len(self._values))
        else:
            probabilities = predictor.probabilities(strings)[0]
        return np.pad(probabilities, [(0, 0), (0, 1)])[:, self._columns]

    def classify(
        self,
        texts: Iterable[str],
        min_confidence: float | None = None,
        min_familiarity: float | None = None,
        *,
        fallback: str | PathLike[str] | None = None,
        fallback_share: float | None = None,
        teacher_model: str = "",
    ) -> list[Prediction]:
        """The full records, abstention included. The thresholds and the fallback default to the model's own.

        Here alone `fallback` may be a URL. This call then sends it the unsure texts, to ask `teacher_model`.
        """
        from topotext.engine.inference.fallback import FallbackChoice, Pair

        for name, value, lowest in (("min_confidence", min_confidence, 0), ("min_familiarity", min_familiarity, -1)):
            if value is not None and not lowest <= value <= 1:
                raise InputError(
                    "Invalid threshold", f"{name} cannot be {value}.", f"Give a number from {lowest} to 1."
                )
        predictor, thresholds = self._loaded().predictor, (min_confidence, min_familiarity)
        predictor = dataclasses.replace(predictor, policy=predictor.policy.with_thresholds(*thresholds))
        second = None
        if teacher_model or any(each is not None for each in (*thresholds, fallback, fallback_share)):
            reference = str(fallback) if fallback else None
            choice = FallbackChoice(reference, fallback_share, self.device, *thresholds, _warn, teacher_model)
            if second := choice.open(self._run, own=self._fallback):
                predictor = Pair.of(predictor, second)
        predictions = predictor.classify(self._texts(texts))
        for notice in second.model.notices() if second else ():
            warnings.warn(notice, stacklevel=2)
        return [self._as_given(each) for each in predictions]

    def explain(self, text: str | Mapping[str, Any], label: Any = None) -> Explanation:
        """The text's complex, attention and prediction, and each piece's effect on `label` or the best guess."""
        if isinstance(text, Mapping):
            [text] = self._texts([text])
        if not isinstance(text, str):
            raise InputError("Not a text", f"explain was given a {type(text).__name__}.", "Give it one string.")
        explanation = self._loaded().explain(Question(text, None if label is None else name_of(label)))
        if explanation.prediction:
            explanation.prediction = self._as_given(explanation.prediction)
        return explanation

    def score(
        self,
        texts: Iterable[str] | None = None,
        labels: Iterable[Any] | None = None,
        sample_weight: Any = None,
        *,
        X: Iterable[str] | None = None,
        y: Iterable[Any] | None = None,
    ) -> float:
        """Accuracy on the texts that have a label; with several labels, of exact matches."""
        guesses = self._guesses(_either(texts, X, "texts and X"))
        truths = read_labels(_either(labels, y, "labels and y"), len(guesses), self.classes_.tolist()).labels
        if not (labelled := [index for index, truth in enumerate(truths) if truth is not None]):
            raise InputError("Nothing to score", "No text has a label.", "Give the labels.")
        right = [_as_set(guesses[index]) == _as_set(truths[index]) for index in labelled]
        return float(np.average(right, weights=None if sample_weight is None else np.asarray(sample_weight)[labelled]))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a run folder, which must be new or empty, and list it for the command line and the explorer."""
        self._loaded()
        store.adopt_run(self._copy(Path(folder)))

    @classmethod
    def load(
        cls,
        run: str | PathLike[str],
        device: str = "auto",
        *,
        fallback: str | PathLike[str] | None = None,
        fallback_share: float | None = None,
    ) -> Self:
        """A run by its folder or name, however it was trained. A new `fit` has its data's routing policy of today."""
        found = store.find_run(str(run), needs_weights=True)
        try:
            settings = settings_to_repeat(found)
        except TopotextError:  # A model loads whatever has become of its data.
            settings = found.settings()
        own = ("model", "preset", "encoder", "seed", "device", *DATA_SETTINGS)
        rest = {key: value for key, value in presets.changed_values(settings).items() if key not in own}
        made = cls(
            settings.model, settings.preset, encoder=settings.encoder, seed=settings.seed, device=device, settings=rest
        )
        made.text_columns, made.multi_label = settings.text_column or None, settings.multi_label
        made.fallback, made.fallback_share = fallback, fallback_share
        return made._adopt(found, made._named_fallback(), fallback_share)

    @property
    def metrics_(self) -> Metrics | None:
        """The scores from training, and the abstention thresholds."""
        self._loaded()
        metrics = self._run.metrics()
        if metrics and metrics.validation is None and self._run.manifest().out_of_fold:
            return msgspec.structs.replace(metrics, validation=metrics.test)  # They are what it was calibrated on.
        return metrics

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model pickles as the files of its run, which is how joblib and `deepcopy` carry it."""
        files = None
        if hasattr(self, "classes_"):
            with tempfile.TemporaryDirectory() as folder:
                files = read_files(self._copy(Path(folder)).path)
        return {"format": pickles.PICKLE_FORMAT, "parameters": self.get_params(deep=False), "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(Classifier().get_params() | pickles.parameters(state, presets.with_network))
        if state["files"]:
            self._folder = _TemporaryFolder()
            for name, content in state["files"].items():
                (self._folder.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder.path / name).write_bytes(content)
            self._adopt(Run(self._folder.path))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _copy(self, folder: Path) -> Run:
        return copy_run(self._run, folder, fallback=self._fallback.held if self._fallback else None)

    def _named_fallback(self) -> Run | None:
        from topotext.engine.inference.fallback import storable

        return store.find_run(str(storable(str(self.fallback))), needs_weights=True) if self.fallback else None

    def _adopt(self, run: Run, fallback: Run | None = None, share: float | None = None) -> Self:
        from topotext.engine.inference.explainer import Explainer
        from topotext.engine.inference.fallback import FallbackChoice

        choice = FallbackChoice(str(fallback.path) if fallback else None, share, self.device, warn=_warn)
        self._fallback = choice.open(run)
        manifest = run.manifest()
        values = manifest.label_values or list(manifest.labels)
        self._run, self._explainer = run, Explainer(choice.load(run, self._fallback), run)
        if self._fallback and fallback and not isinstance(self.fallback, Classifier):
            # A named run may be changed or deleted before a text needs it.
            self._fallback.model.load(self._explainer.predictor)
        self._values = dict(zip(manifest.labels, values, strict=True))
        self._text_columns = run.settings().text_column
        self._indicator = manifest.indicator_columns is not None
        # scikit-learn's scorers expect the classes sorted by value, where a run sorts them as strings.
        classes = manifest.indicator_columns or sorted(values, key=lambda value: (isinstance(value, str), value))
        # An indicator column with no example was not learned, and gets the column of zeros after the last.
        indices = {value: index for index, value in enumerate(values)}
        self._columns = [indices.get(value, len(values)) for value in classes]
        one_type = len({type(value) for value in classes}) == 1 and not isinstance(classes[0], str)
        self.classes_ = np.array(classes, None if one_type else object)
        return self

    def _resolve_settings(self) -> Settings:
        encoder = None if self.encoder is None else str(self.encoder)
        values = {"model": self.model, "preset": self.preset, "seed": self.seed, "device": self.device}
        columns = self.text_columns if isinstance(self.text_columns, str | None) else list(self.text_columns)
        values |= {
            "encoder": encoder,
            "text_column": columns,
            "multi_label": self.multi_label or None,
            **(self.settings or {}),
        }
        # A grid made with numpy holds numpy's own numbers.
        return presets.resolve(
            {k: v.tolist() if isinstance(v, np.generic | np.ndarray) else v for k, v in values.items()},
            lambda message: warnings.warn(message, stacklevel=5),
        )

    def _guesses(self, texts: Iterable[str]) -> list[Any]:
        predictor = self._loaded().predictor
        guesses = predictor.best_guesses(self._texts(texts))
        if predictor.task.multi_label:
            return [list(map(self._value, each)) for each in guesses]
        return [self._value(each[0]) if each else None for each in guesses]

    def _texts(self, texts: Any) -> list[str]:
        return read_texts(texts, self._text_columns)

    def _value(self, label: str | None) -> Any:
        """As it was given to `fit`. A rule's label that the model lacks stays a string."""
        return self._values.get(label, label) if label else None

    def _loaded(self) -> "Explainer":
        if not hasattr(self, "classes_"):
            raise NotFittedError("This Classifier has not been fitted. Call fit, or use Classifier.load.")
        return self._explainer

    def _as_given(self, prediction: Prediction) -> Prediction:
        return msgspec.structs.replace(
            prediction,
            label=self._value(prediction.label),
            labels=prediction.labels and tuple(map(self._value, prediction.labels)),
            probabilities={self._values[label]: share for label, share in prediction.probabilities.items()},
        )


class _TemporaryFolder:
    """Removed with its owner."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="topotext-"))
        weakref.finalize(self, _remove_if_own, self.path, os.getpid())


def _remove_if_own(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child that ends must leave its parent's model alone.
        shutil.rmtree(folder, ignore_errors=True)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _either(named: Any, alias: Any, names: str) -> Any:
    if named is not None and alias is not None:
        raise TypeError(f"Give only one of {names}.")
    return alias if named is None else named


def _as_set(labels: Any) -> set[Any]:
    return set(labels) if isinstance(labels, list) else {labels}
