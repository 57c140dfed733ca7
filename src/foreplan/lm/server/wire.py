"""What servers send back, as far as it is read. A body that does not fit is garbage."""

import math
from typing import Annotated, Any, Generic, TypeGuard, TypeVar

from msgspec import Meta, Struct, field

C = TypeVar("C")


class Listed(Struct):
    id: str
    owned_by: str | None = None
    root: str | None = None
    max_model_len: int | None = None
    meta: dict[str, Any] | None = None


class Listing(Struct):
    data: list[Listed] | None = None


class Token(Struct):
    token: str = ""
    logprob: float | None = None
    id: int | None = None
    top_logprobs: "list[Token] | None" = None


class Logprobs(Struct):
    """Chat replies fill `content`, and completions the rest."""

    content: list[Token] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None

    def first_alternatives(self) -> list[tuple[str, float]]:
        """The likeliest first tokens, best first; none if they are no probabilities."""
        if self.content:
            given = [(one.token, one.logprob) for one in self.content[0].top_logprobs or ()]
        else:
            given = list(((self.top_logprobs or [None])[0] or {}).items())
        found = [(text, logprob) for text, logprob in given if is_logprob(logprob)]
        if len(found) < len(given) or sum(math.exp(logprob) for _, logprob in found) > 1.01:
            return []
        return sorted(found, key=lambda pair: -pair[1])


def is_logprob(value: float | None) -> TypeGuard[float]:
    return value is not None and value <= 1e-4


class Details(Struct):
    reasoning_tokens: int | None = None


class Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: Details | None = None

    @property
    def read(self) -> int:
        return self.prompt_tokens or 0

    @property
    def written(self) -> int:
        """Gemini counts thinking in the total alone."""
        return max(self.completion_tokens or 0, (self.total_tokens or 0) - self.read)

    @property
    def shows_thinking(self) -> bool:
        hidden = self.completion_tokens is not None and self.written > self.completion_tokens
        return hidden or bool((self.completion_tokens_details or Details()).reasoning_tokens)


class Part(Struct):
    type: str = ""
    text: str = ""


class Message(Struct):
    content: str | list[Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(Struct, kw_only=True):
    finish_reason: str | None = None
    logprobs: Logprobs | None = None

    def __post_init__(self) -> None:
        # vLLM and SGLang, when they shut down, send what they have so far with a status of 200.
        if self.finish_reason in ("abort", "error"):
            raise ValueError("the server gave up on this reply")


class ChatChoice(_Choice):
    message: Message = field(default_factory=Message)


class TextChoice(_Choice):
    text: str


class Choices(Struct, Generic[C]):
    choices: Annotated[list[C], Meta(min_length=1)]
    usage: Usage | None = None
