"""TypeSafe's System One protocol: named questions about one state, answered from one prediction."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from topotext.app.server import schemas
from topotext.app.server.bodies import Input, inputs_of, parse
from topotext.app.server.guard import Refusal
from topotext.app.server.schemas import Limits, ServedModel
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.runs import kind_of_run
from topotext.engine.scoring.decisions import Decisions
from topotext.engine.scoring.rules import Rule
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.text_columns import keys_for
from topotext.engine.wording import counted, quoted


class Questions:
    """A request that has been checked against the model's labels, before its text is queued."""

    def __init__(self, content: bytes, model: ServedModel, limits: Limits) -> None:
        self._model, self._advice = model, _what_it_answers(model)
        body = parse(content, schemas.DecisionRequest, self._advice)
        if body.assets:
            raise Refusal(422, "Cannot answer", f"The model reads no images. {self._advice}")
        asked = {
            name: list(question.criteria) if isinstance(question, schemas.Choice) else None
            for name, question in body.questions.items()
        }
        if (count := sum(len(options or "?") for options in asked.values())) > limits.options:
            detail = f"The request has {count:,} options and yes-or-no questions, and the limit is {limits.options:,}."
            raise Refusal(413, "Too many questions", detail)
        self._spellings = {label_key(label): label for label in model.labels} | {each: each for each in model.labels}
        self._asked = {
            name: self._options(name, options) if options else self._label(name, "The yes-or-no question")
            for name, options in asked.items()
        }
        """For each question its label, or the option that stands for each label of a choice."""
        self.input = _input_of(body.state, model)

    def answered(self, encoded: msgspec.Raw) -> schemas.DecisionResponse:
        """From the text's item of /predict."""
        prediction = msgspec.json.decode(encoded, type=Prediction)
        decisions = Decisions(prediction, (Rule(**rule) for rule in self._model.rules))
        answers: dict[str, schemas.NoulAnswer | schemas.ChoiceAnswer] = {}
        for name, asked in self._asked.items():
            if isinstance(asked, str):
                answers[name] = schemas.NoulAnswer(decisions.probability(asked))
                continue
            probabilities = dict(zip(asked.values(), decisions.choice(list(asked)), strict=True))
            best = max(probabilities, key=probabilities.__getitem__)
            answers[name] = schemas.ChoiceAnswer(best, decisions.confidence(probabilities[best]), probabilities)
        return schemas.DecisionResponse(self._model.id, answers, schemas.Usage(), prediction.reason)

    def _label(self, name: str, what: str) -> str:
        if (label := self._spellings.get(name) or self._spellings.get(label_key(name))) is None:
            raise Refusal(422, "Unknown label", f"{what} {quoted(name)} is not named after a label. {self._advice}")
        return label

    def _options(self, question: str, options: list[str]) -> dict[str, str]:
        where = f"In {quoted(question)},"
        by_label = {self._label(option, f"{where} the option"): option for option in options}
        if len(by_label) < len(options):
            raise Refusal(422, "Cannot answer", f"{where} two options name one label. {self._advice}")
        return by_label


def model_list(model: ServedModel) -> schemas.ModelList:
    kind = kind_of_run(model.model, model.preset, model.network)
    description = f"A topotext run ({kind}) with {counted(len(model.labels), 'label')}. {_what_it_answers(model)}"
    day = datetime.fromtimestamp(model.created, UTC).date().isoformat()
    return schemas.ModelList([schemas.ListedModel(model.id, description, day)])


def _what_it_answers(model: ServedModel) -> str:
    labels = json.dumps(model.labels, ensure_ascii=False)
    return f"It answers a `choice` among its labels, and a `noul` that is named after one. The labels are {labels}."


def _input_of(state: str | dict[str, Any] | list[Any], model: ServedModel) -> Input:
    """An object with a text column is a record. Of any other state, every string is read, as a decision model would."""
    columns = (*model.text_columns, "text")
    if isinstance(state, dict) and any(key is not None for key in keys_for(columns, list(state))):
        body = schemas.PredictRequest(records=[state])
    else:
        body = schemas.PredictRequest(texts=["\n".join(_strings_in(state))])
    return inputs_of(body, model, 1)[0]


def _strings_in(state: Any) -> Iterator[str]:
    """In their order. A stack, since JSON can nest deeper than Python recurses."""
    stack = [state]
    while stack:
        if isinstance(value := stack.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            stack += reversed(value.values() if isinstance(value, dict) else value)
