"""One request in either protocol, through its maker's client. The connection puts in the key."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from topotext.engine.records.teacher import Question
from topotext.engine.teacher import prompts
from topotext.engine.teacher.address import Address

if TYPE_CHECKING:
    import httpx2

TIMED_OUT = "it timed out"

_NO_KEY = "unused"
_TOKENS, _TOKENS_TO_THINK = 100, 4_000


class Failure(Exception):
    """A request that got no answer. The status is 0 where no whole response came, and 200 where it made no sense."""

    def __init__(self, status: int, detail: str, retry_after: str | None = None) -> None:
        self.status, self.detail, self.wait = status, detail, 0.0
        with suppress(ValueError):
            self.wait = float(retry_after or 0)


class Written(NamedTuple):
    """A response, before anything is made of it."""

    text: str
    probabilities: dict[str, float]
    prompt: list[str]
    """The strings that were sent, with the text last."""
    tokens_in: int
    tokens_out: int


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    """openai's own classes take whatever comes."""

    choices: list[_Choice]
    usage: _Usage | None = None


class Chat:
    def __init__(self, address: Address, model: str, connection: "httpx2.Client") -> None:
        import openai

        base = address.shown.removesuffix(address.protocol)
        self._client = openai.OpenAI(api_key=_NO_KEY, base_url=base, max_retries=0, http_client=connection)
        self._model, self._tokens = model, _TOKENS
        self._refused: set[str] = set()

    def ask(self, question: Question) -> Written:
        return self.complete(prompts.chat_messages(question), response_format=prompts.answer_schema(question))

    def complete(self, messages: prompts.Messages, **options: Any) -> Written:
        """A model that thinks before it answers is given the room to, from then on."""
        tokens = self._tokens
        choice, usage = self._send(messages, {"temperature": 0, "max_tokens": tokens, **options}, self._refused)
        text = (choice.message.content or choice.message.refusal or "").strip()
        is_thinking = not text or (text.startswith("<think>") and "</think>" not in text)
        if is_thinking and choice.finish_reason == "length" and tokens < _TOKENS_TO_THINK:
            self._tokens = _TOKENS_TO_THINK
            written = self.complete(messages, **options)
            return written._replace(tokens_out=written.tokens_out + (usage.completion_tokens or 0))
        prompt = [message["content"] for message in messages]
        return Written(text, {}, prompt, usage.prompt_tokens or 0, usage.completion_tokens or 0)

    def _send(self, messages: prompts.Messages, options: dict[str, Any], refused: set[str]) -> tuple[_Choice, _Usage]:
        """An option that the server refuses by name is left out, and for good if that helps."""
        import openai

        newer = {"max_completion_tokens": options["max_tokens"]} if "max_tokens" in refused else {}
        sent = {name: value for name, value in (options | newer).items() if name not in refused}
        try:
            create: Any = self._client.chat.completions.with_raw_response.create
            done = msgspec.json.decode(create(model=self._model, messages=messages, **sent).content, type=_Completion)
            self._refused = refused
            return done.choices[0], done.usage or _Usage()
        except openai.APIStatusError as error:
            detail = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
            named = {name for name in sent if name in re.sub("schema|grammar", "response_format", str(error.body))}
            if error.status_code in (400, 422) and named and not is_too_long(detail):
                return self._send(messages, options, refused | named)
            raise Failure(error.status_code, detail, error.response.headers.get("retry-after")) from None
        except openai.APIConnectionError as error:
            raise Failure(0, _cause(error)) from None
        except (ValueError, IndexError, RecursionError):
            raise Failure(200, "its response is not a chat completion") from None


class SystemOne:
    def __init__(self, address: Address, model: str, connection: "httpx2.Client") -> None:
        from typesafe_sdk import RetryPolicy, TypeSafeClient

        self._client = TypeSafeClient(
            api_key=_NO_KEY,
            base_url=address.shown.removesuffix(address.protocol).removesuffix("/v1"),
            model=model,
            retry=RetryPolicy(max_retries=0),
            http_client=connection,
            compression=False,  # Only TypeSafe's own server is known to take it.
        )

    def ask(self, question: Question) -> Written:
        import typesafe_sdk

        state, questions = prompts.system_one_request(question)
        try:
            done = self._client.system_one(state=state, questions=questions)
            if question.multi_label:
                probabilities = {name: done.nouls[name].noul for name in questions}
                text = msgspec.json.encode([name for name, each in probabilities.items() if each >= 0.5]).decode()
            else:
                text, probabilities = done.choices[prompts.LABEL].choice, done.choices[prompts.LABEL].probabilities
        except (typesafe_sdk.TypeSafeAPIResponseValidationError, KeyError, ValueError):
            raise Failure(200, "its response is not a System One answer") from None
        except typesafe_sdk.TypeSafeAPIError as error:
            detail = str(error).partition(f"{error.status} ")[2]
            raise Failure(error.status, detail, error.headers.get("retry-after")) from None
        except typesafe_sdk.TypeSafeAPIConnectionError as error:
            raise Failure(0, _cause(error)) from None
        prompt = [*question.labels, *question.labels.values(), state]
        return Written(text, probabilities, prompt, done.usage.input_tokens or 0, done.usage.output_tokens or 0)


def is_too_long(detail: str) -> bool:
    return bool(re.search(r"context|too (long|large)", detail, re.IGNORECASE))


def _cause(error: Exception) -> str:
    return TIMED_OUT if "Timeout" in type(error).__name__ else str(error.__cause__ or error)
