"""The page that tells whoever receives an export what the model is, how good it is, and how to call it."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PureWindowsPath

from msgspec.structs import replace

from topotext.engine import limits, presets
from topotext.engine.models.matching.documents import MOST_CHARACTERS
from topotext.engine.runs.description import ModelDescription, describe_model
from topotext.engine.runs.folder import ENCODER, FALLBACK, Run
from topotext.engine.runs.weights import read_policy
from topotext.engine.scoring.basis import NO_SCORE, basis_in_words, side_by_side_in_words
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.target_wording import doubts, target_in_words
from topotext.engine.wording import counted

_HOW_SCORED = {
    "test split": "on a test split that the model did not train on",
    "out of fold": "out of fold: each scored row by a model fitted without it, before the final fit on every row",
    "validation split": "on the validation split, which also tuned the model, so they may be too high",
}
_USAGE = """\
With `FOLDER` for this folder, and no network:

```sh
topotext predict FOLDER "a text" --json
topotext predict FOLDER --file new.csv --out labelled.csv
topotext drift FOLDER new.csv
topotext tui FOLDER
topotext serve FOLDER
curl http://127.0.0.1:8000/predict -H 'Content-Type: application/json' -d '{"texts": ["a text"]}'
```

From Python, with the full install:

```python
from topotext.engine import Classifier

Classifier.load("FOLDER").classify(["a text"])
```"""


def model_card(export: Run) -> str:
    """In Markdown."""
    model = describe_model(export, read_policy(export))
    task = "any number of" if model.multi_label else "one of"
    day = time.strftime("%Y-%m-%d", time.gmtime(model.created))
    summary = (
        f"A topotext classifier (model {_code(model.model)}, preset {_code(model.preset)}, "
        f"network {_code(model.network)}) that gives a text {task} "
        f"{counted(len(model.labels), 'label')}. It was trained on {_code(model.data)} on {day}."
    )
    sections = {
        "How to call it": f"{_USAGE}\n\n{_records(export)}",
        "Routing": _routing(read_policy(export)) + _fallback(export),
        "Data": _table(["split", "rows"], [(split, f"{count:,}") for split, count in model.counts.items() if count]),
        "Scores": _scores(model),
        "Labels": _labels(model, export.manifest().descriptions),
        "Encoder": _encoder(model, export),
        "Limits": "\n".join(f"- {limit}" for limit in _limits(model, export)),
        "What this folder reveals": privacy_notice(export),
    }
    parts = [f"# {_code(model.name)}", summary, *(f"## {title}\n\n{body}" for title, body in sections.items())]
    return "\n\n".join(parts) + "\n"


def privacy_notice(export: Run) -> str:
    """What someone who is given the export can learn of its texts."""
    if export.has_rows:
        return "It holds every text of the run, with its label."
    if (held := export.fallback()) and held[0].has_rows:
        return "It holds every text of its fallback, with its label."
    return (
        "The texts are left out, but the model is not anonymous. It needs their vocabulary, names included, "
        "and vectors from which much of a short text could be rebuilt, and may hold hashes of unlabelled texts and "
        "recurring lines, which would confirm a guess at one. Give it only to those who may see the texts."
    )


def _records(export: Run) -> str:
    columns = ", ".join(map(_code, export.settings().text_column or ["text"]))
    return (
        f'The server also takes `{{"records": [...]}}`, each with an `id` of your own and the text columns: {columns}.'
    )


def _routing(policy: Policy) -> str:
    target = policy.target
    # The labels without a held-out row are named under Limits, where they are escaped.
    doubt = doubts(replace(target, unchecked=(), scarce_label=None)) if target else []
    words = " ".join([target_in_words(target), *doubt]) if target else "It has no precision target."
    words += " A label may have its own threshold in place of the one under Limits." * bool(policy.label_thresholds)
    rules = _table(["phrase", "label"], [(_code(phrase), _code(label)) for label, phrase in policy.rules])
    return words + f"\n\nThese rules win over the model:\n\n{rules}" * bool(policy.rules)


def _fallback(export: Run) -> str:
    if not (held := export.fallback()):
        return ""
    return (
        f"\n\nA text that it would abstain on, or that has a confidence under {min(held[1].kept, 1):.2f}, goes on to "
        f"{_code(held[0].manifest().name)}, and `answered_by` says so. That model is in `{FALLBACK}/`, with its own "
        "card, scores and licence. The scores below are of this model alone; `topotext evaluate` scores the pair."
    )


def _scores(model: ModelDescription) -> str:
    if not (scores := model.scores):
        return NO_SCORE
    low, high = map(_percent, scores.interval)
    figures = [
        (
            "exact matches" if model.multi_label else "accuracy",
            f"{_percent(scores.accuracy)} (95 % interval {low} to {high})",
        ),
        ("macro-F1", _percent(scores.macro_f1)),
        ("micro-F1", _percent(scores.micro_f1)),
        ("calibration error", f"{scores.calibration_error:.3f}"),
        ("coverage (not abstained on)", _percent(scores.coverage)),
    ]
    if scores.teacher:
        figures.insert(1, ("the teacher model", side_by_side_in_words(scores.teacher)))
    how = f"{counted(scores.rows, 'row')} were scored {_HOW_SCORED.get(scores.scored_by, scores.scored_by)}."
    how += f" The score rests on {basis_in_words(scores.rests_on)}." * bool(scores.rests_on)
    return f"{how} A best guess counts even where the model abstains.\n\n{_table(['score', 'value'], figures)}"


def _labels(model: ModelDescription, descriptions: dict[str, str]) -> str:
    rows = []
    for label in model.labels:
        score = model.scores and model.scores.per_label.get(label)
        figures = [*map(_percent, (score.precision, score.recall)), f"{score.support:,}"] if score else ["–"] * 3
        rows.append([_code(label) + (f": {_code(descriptions[label])}" if descriptions.get(label) else ""), *figures])
    return _table(["label", "precision", "recall", "rows scored"], rows)


def _encoder(model: ModelDescription, export: Run) -> str:
    if not (encoder := model.encoder):
        if (settings := export.settings()).teacher_folder and settings.uses_encoder:
            name = _code(PureWindowsPath(settings.encoder).name)
            return f"It needs no encoder's files, but holds weights derived from {name}, whose licence governs them."
        return "The model uses no pretrained encoder."
    readme = export.file(ENCODER) / "README.md"
    header = re.match(r"---\n(.*?)\n---", readme.read_text("utf-8-sig", "replace"), re.S) if readme.is_file() else None
    declared = header and re.search(r"^license:\s*(?:- )?[\"']?([\w.+-]+)(?![\w.+-]*:)", header[1], re.M)
    licence = (
        f"Its makers give its licence as {_code(declared[1])}, which also governs what this folder holds of it."
        if declared
        else "Its licence could not be found in its files. Look up its terms before you pass this folder on."
    )
    return f"It is built on {_code(encoder.name)}, revision {_code(encoder.revision)}. {licence}"


def _limits(model: ModelDescription, export: Run) -> Iterator[str]:
    metrics, values = export.metrics(), presets.applicable_values(export.settings())
    yield "The scores hold for texts like its data. `topotext drift` says when new texts differ."
    if metrics and model.scores and metrics.unscored:
        yield f"The scores say nothing of {', '.join(map(_code, metrics.unscored))}, which no scored row had."
    if metrics and metrics.shares:
        yield "It expects the mix of labels that its unlabelled texts seemed to have."
    yield (
        f"It abstains below a confidence of {model.min_confidence:.2f}, or a familiarity of "
        f"{model.min_familiarity:.2f}, which is a text's similarity to the training texts. "
        "`label` still holds its best guess then, so check `abstained`. An off-topic text can pass both thresholds."
    )
    if values.get("attention"):
        yield f"It reads the first {MOST_CHARACTERS:,} characters of a text; `truncated` says when."
    elif model.encoder or model.network == "transformer":
        tokens = model.encoder.max_tokens if model.encoder else values["max_tokens"]
        yield f"The encoder reads the first {tokens:,} tokens of a text; `truncated` says when."
    yield f"A text of more than {limits.TEXT_CHARACTERS:,} characters is refused."


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _code(text: str) -> str:
    """Users' text as a code span, in which nothing is read as Markdown or HTML."""
    text = "".join(character if character.isprintable() else " " for character in text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f} %"
