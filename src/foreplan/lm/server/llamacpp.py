"""llama.cpp's server, which ignores `echo`. It scores a text by being made to write it."""

import math
import re
from collections.abc import Sequence
from contextvars import ContextVar
from itertools import takewhile
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from foreplan.core.errors import ModelError
from foreplan.core.model import Chat, Generate, NextToken, Prompt, Reply, Request, Score
from foreplan.lm.server import texts
from foreplan.lm.server.chat import Said, sample_seed
from foreplan.lm.server.completions import NO_THINKING, Completions, distinct_samples, seam
from foreplan.lm.server.gate import together
from foreplan.lm.server.wire import Logprobs, Token, is_logprob

T = TypeVar("T")

_ALTERNATIVES = 10  # With these, " Yes" and " No" take one request between them.
_WIDER = (1_000, 1_000_000)
# Only the samplers that are named run, so the server's top-k, min-p and penalties do not.
_SAMPLED = {"samplers": ["temperature"]}
_GREEDY = {"samplers": ["top_k"], "top_k": 1, "temperature": 0}

_SLOTS = ContextVar("slots", default=1)
"""How many slots the running task holds."""

_Known = dict[tuple[int, ...], float]
"""The log-probability of the last token, for sequences that begin at the seam."""


class _Properties(Struct):
    total_slots: int = 1


class _Template(Struct):
    prompt: str


class _Piece(Struct):
    id: int
    piece: str | list[int]

    @property
    def can_be_forced(self) -> bool:
        """A grammar that asks for part of a character, or an end of text, kills the server."""
        piece = self.piece
        return isinstance(piece, str) and not re.search(r"^$|[\0\ufffd]|^[<\[].+[>\]]$", piece)


class _Pieces(Struct):
    tokens: list[_Piece]


class _Timings(Struct):
    prompt_n: int = 0


class _Written(Struct):
    content: str
    tokens_predicted: int
    tokens_evaluated: int
    stop_type: str
    timings: _Timings
    completion_probabilities: list[Token] | None = None


class LlamaCpp(Completions):
    """Each slot has a prompt cache of its own, so requests with a common prefix take turns."""

    _callers = 0

    async def continues_replies(self) -> bool:
        gate = self._connection.gate
        properties = await self._send("props", None, _Properties)
        gate.places = max(1, min(gate.places, properties.total_slots))
        return "walrus" in await self._render(Chat("A walrus?"))

    async def answer(self, requests: Sequence[Request]) -> list[Reply]:
        prompts = [texts.as_text(request.prompt) for request in requests]
        chains: list[list[int]] = []
        for index in sorted(range(len(requests)), key=prompts.__getitem__):
            prompt = prompts[index]
            if chains and prompts[chains[-1][-1]].startswith(prompt[: len(prompt) // 2]):
                chains[-1].append(index)
            else:
                chains.append([index])
        replies: dict[int, Reply] = {}
        gate = self._connection.gate

        async def follow(chain: list[int]) -> None:
            # Samples run side by side if they copy their prompt into further slots. That costs
            # those slots their caches, and pays only if no other caller needs them.
            wanted = max(distinct_samples(requests[index]) for index in chain)
            slots = min(wanted, gate.places) if self._callers == 1 else 1
            _SLOTS.set(slots)
            async with gate.turn(prompts[chain[0]], slots):
                for index in chain:
                    replies[index] = await self._one(requests[index])

        self._callers += 1
        try:
            await together(map(follow, chains))
        finally:
            self._callers -= 1
        return [replies[index] for index in range(len(requests))]

    async def _samples(self, request: Generate, n: int) -> list[Said]:
        prompt, slots = await self._render(request.prompt), _SLOTS.get()
        settings: dict[str, Any] = {"n_predict": request.max_tokens, "stop": request.stop}
        if request.temperature:
            settings |= _SAMPLED | {"temperature": request.temperature}
        written = []
        for first in range(0, n, slots):
            # The server counts on from the seed too, so the slots do not change a sample's.
            seed, count = sample_seed(request.seed, 0) + first, min(slots, n - first)
            written += await self._write(prompt, seed=seed, n_cmpl=count, **settings)
        if len(written) != n:
            raise ModelError(f"the server gave {len(written)} samples of {n}. Is it up to date?")
        return [
            Said(
                w.content,
                w.stop_type == "limit",
                read=w.tokens_evaluated,
                written=w.tokens_predicted,
            )
            for w in written
        ]

    async def _alternatives(self, request: NextToken) -> tuple[list[tuple[str, float]], int]:
        written = await self._look(await self._render(request.prompt), request.top)
        found = Logprobs(written.completion_probabilities).first_alternatives()
        return found, written.tokens_evaluated

    async def _score(self, request: Score) -> Reply:
        prompt, endings = await self._render(request.prompt), request.continuations
        as_given = str if isinstance(request.prompt, str) else texts.inert
        alone, *joint = [await self._pieces(prompt + as_given(end)) for end in ("", *endings)]
        sequences = [[piece.id for piece in pieces] for pieces in joint]
        start = seam([piece.id for piece in alone], sequences)
        known: _Known = {}
        scores = []
        for pieces, ids, ending in zip(joint, sequences, endings, strict=True):
            keys = [tuple(ids[start : at + 1]) for at in range(start, len(ids)) if ending]
            for at, key in enumerate(keys, start):
                if key not in known:
                    await self._force(ids[:at], pieces[at:], key[:-1], known)
                if key not in known:
                    raise ModelError("the server did not score the text that it was given.")
            scores.append(math.fsum(known[key] for key in keys))
        tokens = start + sum(len(ids) - start for ids in sequences)
        return Reply(logprobs=tuple(scores), prompt_tokens=tokens)

    async def _force(
        self, prompt: list[int], pieces: list[_Piece], key: tuple[int, ...], known: _Known
    ) -> None:
        """Learn the log-probabilities of as many of the pieces as one request can give."""

        def note(key: tuple[int, ...], tokens: Sequence[Token]) -> None:
            for token in tokens:
                if token.id is not None and is_logprob(token.logprob):
                    known.setdefault((*key, token.id), token.logprob)

        if run := [piece.id for piece in takewhile(lambda piece: piece.can_be_forced, pieces)]:
            # A grammar of text would let the server split it into other tokens.
            grammar = "root ::= " + " ".join(f"<[{token}]>" for token in run)
            (written,) = await self._write(
                prompt, grammar=grammar, n_predict=len(run), n_probs=_ALTERNATIVES
            )
            for token, wanted in zip(written.completion_probabilities or (), run, strict=False):
                # A token from speculative decoding has no alternatives, and a score of zero.
                if token.id != wanted or not token.top_logprobs:
                    break
                note(key, [token, *token.top_logprobs])
                key = (*key, wanted)
            return
        for top in _WIDER:
            for token in ((await self._look(prompt, top)).completion_probabilities or [])[:1]:
                note(key, token.top_logprobs or ())
            if (*key, pieces[0].id) in known:
                return

    async def _look(self, prompt: str | list[int], top: int) -> _Written:
        """The server reports alternatives only beside a token of whole characters."""
        return (await self._write(prompt, grammar='root ::= "a"', n_predict=1, n_probs=top))[0]

    async def _render(self, prompt: Prompt) -> str:
        if isinstance(prompt, str) or self._chat is None:
            return texts.as_text(prompt)
        messages = texts.turns(prompt, system="system" not in self._chat.rejects)
        template = await self._send(
            "apply-template", {"messages": messages} | NO_THINKING, _Template
        )
        return template.prompt + texts.inert(prompt.reply)

    async def _pieces(self, text: str) -> list[_Piece]:
        body = {"content": text, "add_special": True, "with_pieces": True}
        return (await self._send("tokenize", body, _Pieces)).tokens

    async def _write(self, prompt: str | list[int], **settings: Any) -> list[_Written]:
        body = _GREEDY | settings | {"prompt": prompt, "cache_prompt": True}
        if "grammar" in body:
            body |= {"backend_sampling": False, "post_sampling_probs": False}
        length = Meta(min_length=1, max_length=settings.get("n_cmpl", 1))
        shape: Any = _Written | Annotated[list[_Written], length]
        written = await self._send("completion", body, shape)
        samples: list[_Written] = written if isinstance(written, list) else [written]
        self._connection.counts["computed prompt tokens"] += samples[0].timings.prompt_n
        return samples

    async def _send(self, path: str, body: dict[str, Any] | None, shape: type[T]) -> T:
        body = body and body | {"model": self._model.id}
        return await self._connection.send(f"{self._connection.root}/{path}", body, shape)
