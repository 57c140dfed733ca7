"""What foreplan asks of a language model: three kinds of request, answered in batches."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError, ModelError


class ModelUnavailable(ModelError):
    """The model is out of reach, or will not serve us. No other problem would fare better."""


@dataclass(frozen=True)
class Chat:
    """A prompt that suits both kinds of model.

    A chat model gets it through its template, each example as a turn. A base model gets
    `plain()`. Either way the model continues `reply`, the beginning of its own answer.
    """

    question: str
    instruction: str = ""
    examples: tuple[tuple[str, str], ...] = ()
    reply: str = ""

    def plain(self) -> str:
        """The prompt as running text, with the fixed part first."""
        turns = [
            f"{asked}\n{said}" for asked, said in (*self.examples, (self.question, self.reply))
        ]
        return "\n\n".join([self.instruction, *turns] if self.instruction else turns)


Prompt = str | Chat
"""A string reaches the model exactly as it is, with no template."""


@dataclass(frozen=True)
class Score:
    """Asks for the summed log-probability of each continuation, in `Reply.logprobs`."""

    prompt: Prompt
    continuations: tuple[str, ...]
    several: bool = False
    """Whether several may be right at once. It matters to a model that can only be asked which."""


@dataclass(frozen=True)
class Generate:
    """Asks for `n` continuations, in `Reply.texts`, each cut before its first stop string."""

    prompt: Prompt
    stop: tuple[str, ...] = ()
    max_tokens: int = 256
    temperature: float = 0.0
    n: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.max_tokens < 1 or self.n < 1:
            raise InputError("max_tokens and n must be at least 1.")
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {self.temperature}.")
        if "" in self.stop:
            raise InputError("a stop string cannot be empty.")


@dataclass(frozen=True)
class NextToken:
    """Asks for the `top` likeliest next tokens, best first, in `Reply.texts` and `.logprobs`."""

    prompt: Prompt
    top: int = 20

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError("top must be at least 1.")


Request = Score | Generate | NextToken


@dataclass(frozen=True)
class Reply:
    """The answer to one request. Token counts are logical: no cache changes them."""

    texts: tuple[str, ...] = ()
    logprobs: tuple[float, ...] = ()
    prompt_tokens: int = 0
    """The prompt once, and the tokens of any scored continuations."""
    generated_tokens: int = 0
    cut_off: tuple[bool, ...] = ()
    """For each generated text, whether `max_tokens` ended it, or a server withheld it."""
    scoring: str = "exact"
    """Or "top_logprobs" or "votes": the scores are then shares among the continuations."""
    spoilt_votes: int = 0


class LanguageModel(ABC):
    """A model. A back end implements `answer`; it is safe to call from many threads."""

    name: str
    identity = ""
    """Differs between models that may answer differently. If it is empty, the name serves."""
    is_control = False
    """Whether it only stands in for a model, so that asking it is not a model call."""
    traits: Mapping[str, Any] = MappingProxyType({})
    """What a method must know to speak to it, as JSON values: how it was trained, say."""

    @property
    def concurrency(self) -> int:
        """How many problems it serves well at once."""
        return 32

    @abstractmethod
    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        """Answer the requests together, in order. Raises `OutOfBudget` at the deadline."""

    def worker(self) -> AbstractContextManager[None]:
        """Marks this thread as one that keeps asking, so that a batch waits for its request."""
        return nullcontext()

    def score(self, prompt: Prompt, continuations: Sequence[str]) -> list[float]:
        """The summed log-probability of each continuation after the prompt."""
        return list(self.answer([Score(prompt, _texts(continuations))])[0].logprobs)

    def generate(
        self,
        prompt: Prompt,
        *,
        stop: Sequence[str] | None = None,
        max_tokens: int = 256,
        temperature: float = 0.0,
        n: int = 1,
        seed: int | None = None,
    ) -> list[str]:
        """`n` continuations, each without its stop string. With no seed, samples vary by call."""
        seed = int.from_bytes(os.urandom(7)) if seed is None else seed
        request = Generate(prompt, _texts(stop or ()), max_tokens, temperature, n, seed)
        return list(self.answer([request])[0].texts)

    def next_token_probs(self, prompt: Prompt, top: int = 20) -> dict[str, float]:
        """The `top` likeliest next tokens and their probabilities, best first."""
        reply = self.answer([NextToken(prompt, top)])[0]
        probabilities: dict[str, float] = {}
        for text, logprob in zip(reply.texts, reply.logprobs, strict=True):
            # Tokens that hold part of a character all read alike.
            probabilities[text] = probabilities.get(text, 0.0) + math.exp(logprob)
        return probabilities


def _texts(texts: Sequence[str]) -> tuple[str, ...]:
    """A lone string is one text, not a sequence of letters."""
    return (texts,) if isinstance(texts, str) else tuple(texts)
