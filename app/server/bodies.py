"""From a request's bytes to the texts that it asks about."""

import json
from typing import Any, NamedTuple, TypeVar

import msgspec

from topotext.app.server.guard import Refusal
from topotext.app.server.schemas import PredictRequest, ServedModel
from topotext.engine.errors import InputError
from topotext.engine.limits import check_text_length
from topotext.engine.tables.cells import storable
from topotext.engine.tables.text_columns import cells_of, id_of, joined

Body = TypeVar("Body", bound=msgspec.Struct)

_EXAMPLE = 'Send {"texts": ["a text", "another"]} as JSON in UTF-8.'


class Input(NamedTuple):
    text: str
    id: Any = None


def parse(content: bytes, kind: type[Body], advice: str = _EXAMPLE) -> Body:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        if b"\\ud" in content or b"\\uD" in content:
            # A client that cuts a text inside an emoji sends half of a surrogate pair, which msgspec refuses.
            content = storable(json.dumps(json.loads(content.decode()), ensure_ascii=False)).encode()
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        raise Refusal(422, "Wrong shape", f"{str(error)[:200]}. {advice}") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(400, "Not JSON", f"{error if content else 'The body is empty'}. {advice}") from None


def inputs_of(body: PredictRequest, model: ServedModel, most: int) -> list[Input]:
    if (body.texts is None) == (body.records is None):
        raise Refusal(422, "Wrong shape", f"The body needs either `texts` or `records`. {_EXAMPLE}")
    if (count := len(body.texts or body.records or ())) > most:
        detail = f"The request has {count:,} texts, and the limit is {most:,}. Send several requests."
        raise Refusal(413, "Too many texts", detail)
    inputs = [Input(text) for text in body.texts or ()]
    records = [
        (number, cells_of(each, model.text_columns, number), id_of(each, model.id_column))
        for number, each in enumerate(body.records or (), 1)
    ]
    try:
        for number, each in enumerate(inputs, 1):
            check_text_length(each.text, f"Text {number}")
        inputs += [Input(joined(cells, number), own_id) for number, cells, own_id in records]
    except InputError as error:
        raise Refusal(413, error.title, f"{error.cause} {error.advice}") from None
    return inputs
