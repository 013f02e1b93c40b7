"""The import paths, names and settings of released versions, mapped to today's."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar

_ENGINE = "topotext.engine."
_Class = TypeVar("_Class", bound=type)

_REFILED = {
    ("data", "reading"): "catalogue cells columns copies datasets decoding findings recipes tables writers",
    ("data.readers", "reading.formats"): (
        "delimited exports folders grids lines objects parquet rasa sparse_sheets workbooks"
    ),
    ("data", "labels"): "edit_log edited_tables edits",
    ("review", "labelling"): "groups queue selection session",
    ("models.simplicial", "models.message_passing"): (
        "batches branches fitting initialisation inputs layers model network settings words"
    ),
}
"""The modules that kept their names, by the package that they left and the one that they joined."""

_MODULES = {
    **{f"{old}.{name}": [f"{new}.{name}"] for (old, new), names in _REFILED.items() for name in names.split()},
    "models.simplicial.pseudo_labels": ["models.message_passing.extra_texts"],
    "data.readers.formats": ["reading.open_table"],
    "data.labels": ["reading.label_cells"],
    "data.rows": ["reading.row_parser"],
    "data.labelling": ["inference.file_prediction"],
    "data.wording": ["wording"],
    "data.label_names": ["labels.names"],
    "data.relabelling": ["labels.edit_requests"],
    "review.labelling": ["labelling.editing"],
    "records.labelling": ["records.label_queue"],
    "records.rows": ["records.datasets"],
    "jobs.rows": ["jobs.run_rows"],
    "workers.labelling": ["workers.label_queue"],
    "workers.labelling_client": ["workers.label_queue_client"],
    "data.readers": ["reading.formats"],
    "models.simplicial": ["models.message_passing"],
    "config": ["settings"],
    "evaluation": ["inference.evaluation"],
    "predictor": ["inference.predictor"],
    "models.encoders": ["encoders"],
    "models.encoders.cache": ["encoders.cache"],
    "models.encoders.encoder": ["encoders.encoder"],
    "models.encoders.source": ["encoders.source"],
    "models.encoders.subwords": ["encoders.subwords"],
    "models.encoders.tuning": ["training.tuning"],
    "models.protocol": ["records.models", "inference.protocol", "training.protocol"],
    "models.registry": ["registry"],
    "training.calibration": ["scoring.calibration"],
    "training.devices": ["devices"],
    "training.job": ["jobs.fit"],
    "training.metrics": ["scoring.metrics"],
    "training.policy": ["scoring.policy"],
    "training.team": ["training.distributed"],
}
"""Each module that has moved, and where its contents are now."""

_NAMES = {
    "Memory": "NeighbourIndex",
    "Model": "TrainableModel",
    "Reading": "ModelOutput",
    "ReadsComplex": "UsesComplex",
    "ReadsWithEncoder": "UsesEncoder",
    "SharesTraining": "Distributed",
    "Side": "SplitName",
    "Team": "ProcessGroup",
}

_ATTRIBUTES = {
    "Predictor": {"memory": "index"},
    "ProcessGroup": {"tell": "broadcast", "copy": "broadcast_tensors", "add": "all_reduce"},
    "Row": {"side": "split"},
    "Trainer": {"team": "group"},
    "TrainingData": {"taught": "teacher_probabilities"},
}

MODEL_METHODS = {"predict": "read", "predict_without": "read_without", "run_worker": "help"}
"""What another package's model may call today's methods."""

UNSTATED = {"prepare": False}
"""What a run meant that was stored before these settings existed, where that is not their default."""

_OF_MESSAGE_PASSING = {
    *("width", "layers", "update", "word_order", "edge_words", "word_evidence", "joint_width", "initial_weights"),
    *("text_budget", "patience", "batch_size", "min_batches", "learning_rate", "decay", "dropout", "word_dropout"),
    *("evidence_learning_rate", "eta", "temperature", "contrast_epochs", "encoder_learning_rate", "mixed_precision"),
}


def message_passing_settings(given: Mapping[str, Any], own: tuple[str, ...]) -> list[str]:
    """Those given that choose the message-passing network, which was once the only one, over one with `own`."""
    text = {key: str(value) for key, value in given.items()}
    chooses = dict.fromkeys(_OF_MESSAGE_PASSING, True) | {
        "tuned_layers": text.get("tuned_layers") != "0",
        "devices": text.get("devices") != "1",
        "teacher": True,
    }
    by_value = {"word_vectors": text.get("word_vectors") not in ("auto", "encoder"), "mix": text.get("mix") == "mean"}
    return [key for key in given if by_value.get(key) or (chooses.get(key) and key not in own)]


def settings_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 named no network. Format 2 let the matching network have mix = mean, and took the product."""
    if values.get("network") == "matching" and values.get("mix") == "mean":
        return {**values, "mix": "product"}
    return {"network": "message-passing", **values} if values.get("model") in ("cscn", "scn") else dict(values)


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_ENGINE) or name.removeprefix(_ENGINE) not in _MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        names: dict[str, Any] = {}
        for home in _MODULES[module.__name__.removeprefix(_ENGINE)]:
            names |= {
                name: value
                for name, value in vars(import_module(_ENGINE + home)).items()
                if not name.startswith("_") and not isinstance(value, ModuleType)
            }
        vars(module).update(names | {old: names[new] for old, new in _NAMES.items() if new in names})


def install() -> None:
    """Ahead of the usual finders, for which a folder left behind by an upgrade would be an empty package."""
    sys.meta_path.insert(0, _MovedModules())


def with_old_names(kind: _Class) -> _Class:
    """Give a class the released names of its attributes, which read today's."""
    for old, new in _ATTRIBUTES[kind.__name__].items():
        setattr(kind, old, property(attrgetter(new)))
    return kind
