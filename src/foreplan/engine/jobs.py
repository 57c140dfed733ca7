"""The work that a request comes down to: sequences of token ids that read the model's logits."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from foreplan.core.errors import ModelError
from foreplan.core.seeds import stable_seed
from foreplan.engine.draft import Drafter, Evidence, spell
from foreplan.engine.files import first_line

_LONGEST_DRAFT = 32
_BLOCK = 256


class NotFinite(ModelError):
    """The model overflowed, or its weights are damaged."""


class Job(ABC):
    """One sequence. It wants the logits at `cursor` and every later position, until `done`."""

    def __init__(self, tokens: list[int], cursor: int) -> None:
        self.tokens = tokens
        self.cursor = cursor
        self.given = len(tokens)
        self.done = False
        """Once set it stays so: a caller that stops waiting sets it from its own thread."""
        self.error: Exception | None = None

    def draft(self, limit: int, least: float) -> list[int]:
        """Tokens that may come next, each at least `least` likely, whose logits it can use too."""
        return []

    def feed(self, logits: Tensor) -> None:
        """Take rows of logits, the first of them for the position `cursor`."""
        # The maximum is NaN if any logit is; minus infinity elsewhere merely rules a token out.
        if logits.amax(-1).isfinite().all():
            self._read(logits)
        else:
            self.fail(NotFinite("the model's logits are not finite. Try dtype float32."))

    def fail(self, error: Exception) -> None:
        self.error, self.done = error, True

    @abstractmethod
    def _read(self, logits: Tensor) -> None: ...


class Scoring(Job):
    """Sums the log-probabilities of `tokens[start:]`."""

    def __init__(self, tokens: list[int], start: int) -> None:
        super().__init__(tokens[:-1], start - 1)
        self._targets = tokens[1:]
        self.logprob = 0.0
        self.done = start >= len(tokens)

    def _read(self, logits: Tensor) -> None:
        end = self.cursor + len(logits)
        targets = torch.tensor(self._targets[self.cursor : end], device=logits.device)
        self.logprob += sum(
            logits.float().log_softmax(-1).gather(1, targets[:, None])[:, 0].tolist()
        )
        self.cursor = end
        if end == len(self.tokens):
            self.done = True


class Ranking(Job):
    """Finds the likeliest next tokens."""

    def __init__(self, tokens: list[int], top: int) -> None:
        super().__init__(tokens, len(tokens) - 1)
        self._top = top
        self.best: list[int] = []
        self.logprobs: list[float] = []

    def _read(self, logits: Tensor) -> None:
        logprobs, best = logits[0].float().log_softmax(-1).topk(min(self._top, logits.shape[1]))
        self.best, self.logprobs, self.done = best.tolist(), logprobs.tolist(), True


class Sampling(Job):
    """Writes tokens until `ends` accepts them, or `limit` of them are written."""

    def __init__(
        self,
        prompt: Sequence[int],
        *,
        limit: int,
        temperature: float,
        seed: int,
        ends: Callable[[list[int]], bool],
        drafter: Drafter,
    ) -> None:
        super().__init__(list(prompt), len(prompt) - 1)
        self.written: list[int] = []
        self.cut_off = False
        self._limit, self._temperature, self._seed, self._ends = limit, temperature, seed, ends
        self._drafter = drafter
        self._spelt = ""
        self._guesses: list[tuple[int, Evidence]] = []

    def draft(self, limit: int, least: float) -> list[int]:
        self._spelt += spell(self.tokens[len(self._spelt) :])
        limit = min(limit, _LONGEST_DRAFT, self._limit - len(self.written) - 1)
        self._guesses = self._drafter.draft(self._spelt, limit, least)
        return [token for token, _ in self._guesses]

    def _read(self, logits: Tensor) -> None:
        guesses, self._guesses = self._guesses, []
        before = len(self.written)
        # Each row after the first assumes one more guess. The model chooses every token itself,
        # with noise that belongs to the position, so a draft cannot change what is written.
        for row, guess in zip(logits, [*(token for token, _ in guesses), None], strict=False):
            token = pick(row, self._temperature, stable_seed(self._seed, len(self.written)))
            self.written.append(token)
            self.tokens.append(token)
            ended = self._ends(self.written)
            self.cut_off = not ended and len(self.written) == self._limit
            if ended or self.cut_off:
                self.done = True
            if self.done or token != guess:
                break
        self.cursor = len(self.tokens) - 1
        self._drafter.learn(guesses, self.written[before:])
        if self.done:
            self._drafter.remember(spell(self.tokens[max(0, self.given - 32) :]))


def pick(logits: Tensor, temperature: float, seed: int) -> int:
    """Draw a token from softmax(logits / temperature) by a race of exponential clocks.

    Unlike a walk along the cumulative sum, a race is seldom upset by rounding. Drawing a block
    of tokens and then a token within it needs noise for hundreds, not for the whole vocabulary.
    """
    if temperature < 1e-30:
        return int(logits.max(0).indices)
    weights = (logits.float() / temperature).softmax(0)
    blocks = torch.nn.functional.pad(weights, (0, -len(weights) % _BLOCK)).view(-1, _BLOCK)
    noise = np.random.default_rng(seed)

    def draw(among: Tensor) -> int:
        return int(np.argmax(among.cpu().numpy() / noise.standard_exponential(len(among))))

    block = draw(blocks.sum(1))
    return block * _BLOCK + draw(blocks[block])


@contextmanager
def attempt(jobs: Sequence[Job]) -> Iterator[Callable[[], None]]:
    """Work for these jobs, of which a failure concerns them alone.

    Gives a function to call between layers, which stops the work once nobody waits for it.
    """

    def check() -> None:
        if all(job.done for job in jobs):
            raise CancelledError

    try:
        yield check
    except Exception as error:
        for job in jobs:
            if not job.done:
                job.fail(model_error(error))


def model_error(error: BaseException) -> ModelError:
    """A failure inside torch or transformers, in one line."""
    failure = ModelError(f"the model failed: {type(error).__name__}: {first_line(error)}")
    # Its frames hold the tensors of the pass, which may be what filled the memory.
    traceback.clear_frames(error.__traceback__)
    failure.__cause__ = error
    return failure


@dataclass
class Stats:
    """The work done since the model was loaded."""

    prompt_tokens: int = 0
    """Tokens of prompts and scored continuations, as asked."""
    computed_prompt_tokens: int = 0
    """Those of them that went through the model."""
    generated_tokens: int = 0
    computed_tokens: int = 0
    """All tokens that went through the model, wrong drafts included."""
    passes: int = 0

    def count(self, job: Job, start: int, tokens: int) -> None:
        """Note that `tokens` positions of the job are computed, from `start` on."""
        self.computed_tokens += tokens
        self.computed_prompt_tokens += min(tokens, max(0, job.given - start))
