"""A local model: requests in text become jobs on tokens, and their results become replies."""

import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import torch

from foreplan.core.continuations import until_stop
from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError, PromptTooLong
from foreplan.core.model import Generate, LanguageModel, NextToken, Reply, Request, Score
from foreplan.core.seeds import stable_seed
from foreplan.engine.draft import Drafter
from foreplan.engine.engine import Engine
from foreplan.engine.jobs import Job, Ranking, Sampling, Scoring, Stats
from foreplan.engine.openmp import dismiss_team
from foreplan.engine.scheduler import Scheduler
from foreplan.engine.text import Text

_Plan = tuple[Sequence[Job], Callable[[], Reply]]
"""A request's jobs, and what makes its reply once they are done."""

_SAMPLE = "The red block is on the table, and a plan to move it has three steps."


class LocalModel(LanguageModel):
    """A transformers decoder in this process."""

    def __init__(
        self,
        load: Callable[[], Any],
        tokenizer: Any,
        *,
        name: str,
        identity: str,
        memory: int | None = None,
    ) -> None:
        """`load` gives a module that the engine may take apart, and a new one if called again."""
        self.name = name
        self.identity = identity
        """Differs between models that may answer differently: by their files or precision."""
        self._text = Text(tokenizer)
        with torch.inference_mode():
            self._engine = engine = Engine(load, self._text.encode(_SAMPLE)[:24], memory)
        dismiss_team()
        self._scheduler = Scheduler(engine.step)
        weakref.finalize(self, self._scheduler.close)
        self.dtype, self.device, self.context = engine.dtype, str(engine.device), engine.context
        self.plain_because = engine.plain_because
        """Why this model shares no work between requests; empty if it does."""
        self._end_tokens = {*engine.end_tokens, tokenizer.eos_token_id}
        # Greedy text is far easier to guess than sampled text, so each keeps its own record.
        self._greedy, self._sampled = Drafter(), Drafter()
        self._counting = threading.Lock()

    @property
    def stats(self) -> Stats:
        """The counters, as they stand now."""
        return replace(self._engine.stats)

    def clear_cache(self) -> None:
        """Forget all keys and values."""
        self._scheduler.call(self._engine.clear)

    def worker(self) -> AbstractContextManager[None]:
        return self._scheduler.worker()

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        plans = []
        for request in requests:
            deadline.check()
            plans.append(self._plan(request))
        if pending := [job for jobs, _ in plans for job in jobs if not job.done]:
            self._scheduler.run(pending, deadline)
        replies = [reply() for _, reply in plans]
        with self._counting:
            self._engine.stats.prompt_tokens += sum(r.prompt_tokens for r in replies)
            self._engine.stats.generated_tokens += sum(r.generated_tokens for r in replies)
        return replies

    def _plan(self, request: Request) -> _Plan:
        match request:
            case Score():
                return self._score(request)
            case Generate():
                return self._generate(request)
            case NextToken():
                return self._next_token(request)
        raise InputError(f"a request is a Score, Generate or NextToken, not {request!r}.")

    def _score(self, request: Score) -> _Plan:
        sequences, start = self._text.encode_choices(request.prompt, request.continuations)
        jobs = []
        for tokens, continuation in zip(sequences, request.continuations, strict=True):
            self._check(tokens, "the prompt with its continuation")
            jobs.append(Scoring(tokens, start if continuation else len(tokens)))
        asked = start + sum(len(tokens) - start for tokens in sequences)
        return jobs, lambda: Reply(logprobs=tuple(job.logprob for job in jobs), prompt_tokens=asked)

    def _next_token(self, request: NextToken) -> _Plan:
        tokens = self._text.encode(request.prompt)
        self._check(tokens, "the prompt")
        job = Ranking(tokens, request.top)
        return [job], lambda: Reply(
            texts=tuple(self._text.decode([token]) for token in job.best),
            logprobs=tuple(job.logprobs),
            prompt_tokens=len(tokens),
        )

    def _generate(self, request: Generate) -> _Plan:
        prompt = self._text.encode(request.prompt)
        self._check(prompt, "the prompt", spare=1)
        text, end_tokens = self._text, self._end_tokens
        # A token holds at least a byte, so a stop string that has just ended lies in these last.
        window = max((len(stop.encode(errors="replace")) + 4 for stop in request.stop), default=0)

        def ends(written: list[int]) -> bool:
            tail = text.decode(written[-window:]) if window else ""
            return written[-1] in end_tokens or any(stop in tail for stop in request.stop)

        def wording(written: list[int]) -> str:
            whole = text.decode(written[:-1] if written[-1] in end_tokens else written)
            return until_stop(whole, request.stop)[0]

        jobs = [
            Sampling(
                prompt,
                limit=min(request.max_tokens, self.context - len(prompt)),
                temperature=request.temperature,
                seed=stable_seed(request.seed, index),
                ends=ends,
                drafter=self._sampled if request.temperature else self._greedy,
            )
            for index in range(request.n if request.temperature else 1)
        ]
        samples = jobs if request.temperature else jobs * request.n
        return jobs, lambda: Reply(
            texts=tuple(wording(job.written) for job in samples),
            prompt_tokens=len(prompt),
            generated_tokens=sum(len(job.written) for job in samples),
            cut_off=tuple(job.cut_off for job in samples),
        )

    def _check(self, tokens: list[int], what: str, spare: int = 0) -> None:
        if len(tokens) + spare > self.context:
            raise PromptTooLong(
                f'{what} has {len(tokens):,} tokens, but the context of "{self.name}" holds '
                f"{self.context:,}{', the reply included' if spare else ''}. Shorten it, or use a "
                "model with a longer context."
            )
        # On CUDA, an id past the embeddings would break the device for every thread.
        if (token := max(tokens)) >= self._engine.vocabulary:
            raise InputError(
                f'{what} holds "{self._text.decode([token])}", a token that the tokenizer of '
                f'"{self.name}" knows and its weights do not.'
            )
