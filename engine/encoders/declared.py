"""How an encoder's makers say that it is to be used, in the files that sentence-transformers writes."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from topotext.engine.encoders.checkpoint import read_json, weight_files
from topotext.engine.encoders.pooling import ACTIVATIONS, PoolingMode
from topotext.engine.errors import InputError

_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_SUPPORTED_ORDER = re.compile(r"Transformer( Pooling( Dense)*( Normalize)?)?")
_PROMPTS = "config_sentence_transformers.json"
_PLAIN_TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}
_RUNS_WITHOUT_A_TARGET = {"t5", "mt5", "umt5", "bart", "mbart"}
"""Of the models that have a decoder: T5's encoder loads alone, and BART's decoder is given the text again."""


def declared_usage(folder: Path, name: str) -> dict[str, Any]:
    """The fields of a `Reference` that the encoder's own files decide. What cannot be honoured is refused."""
    modules = _modules(folder)
    kinds = " ".join(kind for kind, _ in modules)
    if not _SUPPORTED_ORDER.fullmatch(kinds) or modules[0][1] not in ("", "."):
        raise _unsupported(name, f"is made of the modules {kinds.replace(' ', ', ')}")
    if absent := absent_files(folder):
        cause = f"{name} declares a module in modules.json, and lacks its file {absent[0]}."
        raise InputError("Not a usable encoder", cause, "Give the whole model, with its weights as safetensors.")
    _check_transformer(folder, name)
    dense = tuple(path for kind, path in modules if kind == "Dense")
    for path in dense:
        _check_dense(read_json(folder / path / "config.json"), name)
    pooling = read_json(folder / dict(modules).get("Pooling", "1_Pooling") / "config.json")
    return {
        "pooling": _pooling_mode(pooling, name),
        "pool_prompt": pooling.get("include_prompt", True),
        "dense": dense,
        "prefix": _declared_prompt(folder) or _e5_prompt(folder, name),
        "lowercase": bool(read_json(folder / "sentence_bert_config.json").get("do_lower_case")),
        "max_tokens": _token_limit(folder),
    }


def declare_prompt(folder: Path, prompt: str) -> None:
    """Make a copy of an encoder state its prompt, which may have been known only from the original's name."""
    if prompt and prompt != _declared_prompt(folder):
        config = read_json(folder / _PROMPTS)
        prompts = (config.get("prompts") or {}) | {"classification": prompt}
        declared = config | {"prompts": prompts, "default_prompt_name": "classification"}
        (folder / _PROMPTS).write_text(json.dumps(declared, indent=2))


def module_files(folder: Path) -> list[str]:
    """The files that the declared modules need, from the encoder's folder."""
    needs = {"Pooling": ["config.json"], "Dense": ["config.json", "model.safetensors"]}
    return [f"{path}/{file}" for kind, path in _modules(folder) for file in needs.get(kind, [])]


def absent_files(folder: Path) -> list[str]:
    """Also those that would lie outside the folder."""
    outside = [name for name in module_files(folder) if not re.fullmatch(r"\w[\w.-]*/[\w.]+", name)]
    return outside or [name for name in module_files(folder) if not (folder / name).is_file()]


def is_complete(folder: Path) -> bool:
    """Whether it has a transformer: its configuration, weights and tokenizer."""
    has_tokenizer = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    return (folder / "config.json").exists() and has_tokenizer and bool(weight_files(folder))


def _modules(folder: Path) -> list[tuple[str, str]]:
    """Each one's class and folder. Another package's class keeps its full name, and so is never a known one."""
    listed = read_json(folder / "modules.json") or [{"type": "Transformer", "path": ""}]
    return [(re.sub(r"^sentence_transformers\..*\.", "", each["type"]), each["path"]) for each in listed]


def _pooling_mode(config: dict[str, Any], name: str) -> str:
    modes = config.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)] or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if len(modes) > 1 or modes[0] not in get_args(PoolingMode):
        raise _unsupported(name, f"pools by {' and '.join(modes)}")
    return modes[0]


def _check_transformer(folder: Path, name: str) -> None:
    model, module = read_json(folder / "config.json"), read_json(folder / "sentence_bert_config.json")
    if model.get("is_encoder_decoder") and model.get("model_type") not in _RUNS_WITHOUT_A_TARGET:
        raise _unsupported(name, f"is an encoder-decoder model of the type {model.get('model_type')}")
    modalities = module.get("modality_config") or {"text": _PLAIN_TEXT}
    if "message" in modalities:  # sentence-transformers then turns every text into a conversation.
        raise _unsupported(name, "puts each text into a chat template (modality_config)")
    task = module.get("transformer_task", "feature-extraction")
    if task != "feature-extraction" or not _PLAIN_TEXT.items() <= modalities.get("text", {}).items():
        raise _unsupported(name, "takes a text's vector from another output than its last layer (modality_config)")
    processing = module.get("processing_kwargs") or {}
    if options := {*processing.get("common", ()), *processing.get("text", ())} - {"padding", "truncation"}:
        raise _unsupported(name, f"tokenizes with the option {min(options)} (processing_kwargs)")


def _check_dense(config: dict[str, Any], name: str) -> None:
    if (activation := config.get("activation_function", "Tanh").rpartition(".")[2]) not in ACTIVATIONS:
        raise _unsupported(name, f"has a Dense module with the activation {activation}")
    if config.get("use_residual"):
        raise _unsupported(name, "has a Dense module with a residual connection")
    if {config.get("module_input_name"), config.get("module_output_name")} - {None, "sentence_embedding"}:
        raise _unsupported(name, "has a Dense module that does not act on the text's vector")


def _declared_prompt(folder: Path) -> str:
    """The default one, or else that for classification."""
    config = read_json(folder / _PROMPTS)
    prompts = config.get("prompts") or {}
    keys = (config.get("default_prompt_name"), "classification", "Classification")
    return next(filter(None, map(prompts.get, keys)), "")


def _e5_prompt(folder: Path, name: str) -> str:
    """The E5 models ask for theirs only in the prose of their model cards, so they are known by name."""
    for known in _names(folder, name):
        if re.search(r"(^|[-_])e5-", last := Path(known).name.lower()):
            return "Instruct: Classify the given text\nQuery: " if "instruct" in last else "query: "
    return ""


def _names(folder: Path, name: str) -> list[str]:
    """What the model is called by the hub's cache, its card, the export that holds it, the user and its config."""
    parents = folder.resolve().parents
    names = [parents[1].name] if len(parents) > 1 and parents[0].name == "snapshots" else []
    places = [(folder / "README.md", r"^(?:- name:|#+) *(\S+)\s*$")]
    places += [(folder.resolve().parent / "settings.toml", r'^encoder = "(.+)"$')] * (folder.name == "encoder")
    for path, pattern in places:
        with suppress(OSError):
            names += re.findall(pattern, path.read_text("utf-8", "replace"), re.MULTILINE)[:1]
    return [*names, name, str(read_json(folder / "config.json").get("_name_or_path", ""))]


def _token_limit(folder: Path) -> int:
    config = read_json(folder / "config.json")
    # Models of the RoBERTa family keep their first two positions for padding.
    positions = config.get("max_position_embeddings", 512) - (2 if config.get("pad_token_id") == 1 else 0)
    declared = read_json(folder / "sentence_bert_config.json").get("max_seq_length")
    return int(min(positions, declared or read_json(folder / "tokenizer_config.json").get("model_max_length") or 1e9))


def _unsupported(name: str, what: str) -> InputError:
    return InputError("Unsupported encoder", f"{name} {what}, which topotext cannot run.", "Choose another --encoder.")
