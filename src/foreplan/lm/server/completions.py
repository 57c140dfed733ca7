"""Servers that continue a given text through /completions, and score it by echoing it."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from foreplan.core.continuations import shared_tokens, until_stop
from foreplan.core.errors import InputError, ModelError
from foreplan.core.model import Chat, Generate, NextToken, Prompt, Reply, Request, Score
from foreplan.lm.server import texts
from foreplan.lm.server.chat import MOST_STOPS, ChatRoute, Said, ranking, sample_seed
from foreplan.lm.server.connection import Connection
from foreplan.lm.server.gate import together
from foreplan.lm.server.wire import Choices, Listed, Logprobs, TextChoice, Usage, is_logprob

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class Completions:
    """With no way to reach the chat template, a `Chat` is running text."""

    def __init__(self, connection: Connection, model: Listed, chat: ChatRoute | None) -> None:
        self._connection, self._model, self._chat = connection, model, chat

    async def continues_replies(self) -> bool:
        """Whether it can continue a reply that was begun within the model's chat template."""
        return False

    async def scores_exactly(self) -> bool:
        """A server that ignores the request gives no scores, equal ones, or certainty."""
        (reply,) = await self.answer([Score("1, 2, 3,", (" 4, 5", " a walrus"))])
        first, second = reply.logprobs
        return first != second and math.exp(first) + math.exp(second) < 1

    async def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return await together(map(self._one, requests))

    async def _one(self, request: Request) -> Reply:
        if isinstance(request, Score):
            return await self._score(request) if request.continuations else Reply()
        if isinstance(request, NextToken):
            best, tokens = await self._alternatives(request)
            return ranking(best, request.top, tokens)
        samples = await self._samples(request, distinct_samples(request))
        samples *= request.n // len(samples)
        ends = [until_stop(said.text, request.stop) for said in samples]
        cut_off = [s.cut_off and not stopped for s, (_, stopped) in zip(samples, ends, strict=True)]
        self._connection.counts["cut off"] += sum(cut_off)
        return Reply(
            texts=tuple(text for text, _ in ends),
            prompt_tokens=samples[0].read,
            generated_tokens=sum(said.written for said in samples),
            cut_off=tuple(cut_off),
        )

    async def _samples(self, request: Generate, n: int) -> list[Said]:
        """A request for each: SGLang can give equal samples for one seed."""
        prompt = await self._encode(request.prompt)
        room = request.max_tokens
        if self._model.max_model_len and not isinstance(prompt, str):
            room = max(1, min(room, self._model.max_model_len - len(prompt) - 1))
        settings = self._sampling() | {"max_tokens": room, "temperature": request.temperature}
        if request.stop:
            settings["stop"] = request.stop[:MOST_STOPS]

        async def one(index: int) -> Said:
            seed = sample_seed(request.seed, index)
            choice, usage = await self._complete(request.prompt, prompt, seed=seed, **settings)
            cut_off = choice.finish_reason == "length"
            return Said(choice.text, cut_off, read=usage.read, written=usage.written)

        return await together(map(one, range(n)))

    async def _alternatives(self, request: NextToken) -> tuple[list[tuple[str, float]], int]:
        prompt = await self._encode(request.prompt)
        choice, usage = await self._complete(request.prompt, prompt, logprobs=request.top)
        return (choice.logprobs or Logprobs()).first_alternatives(), usage.read

    async def _score(self, request: Score) -> Reply:
        endings = request.continuations
        alone, *joint = await together(self._echo(request.prompt, e) for e in ("", *endings))
        start = seam(alone[0], [tokens for tokens, _ in joint])
        scores = []
        for (_, logprobs), ending in zip(joint, endings, strict=True):
            scored = logprobs[start:] if ending else []
            if ending and not (scored and all(map(is_logprob, scored))):
                raise ModelError("the server did not score the text that it was given.")
            scores.append(math.fsum(filter(None, scored)))
        tokens = start + sum(len(tokens) - start for tokens, _ in joint)
        return Reply(logprobs=tuple(scores), prompt_tokens=tokens)

    async def _echo(self, prompt: Prompt, ending: str) -> tuple[list[Any], list[float | None]]:
        """The tokens of the prompt with this ending, and their log-probabilities."""
        given = await self._encode(prompt, ending)
        if not ending and not isinstance(given, str):
            return given, []
        choice, usage = await self._complete(prompt, given, echo=True, logprobs=1)
        found = choice.logprobs or Logprobs()
        logprobs, tokens = found.token_logprobs or [], found.tokens or []
        count = len(tokens) - (1 if usage.completion_tokens is None else usage.completion_tokens)
        echoed = not isinstance(given, str) or given.strip() in choice.text
        if not echoed or len(tokens) != len(logprobs) or count < 1 or (ending and count < 2):
            raise ModelError("the server did not echo the text that it was given.")
        if isinstance(given, str):
            return tokens[:count], logprobs[:count]
        return given, logprobs[:count] if count == len(given) else []

    async def _encode(self, prompt: Prompt, ending: str = "") -> str | list[int]:
        return texts.as_text(prompt) + ending

    def _sampling(self) -> dict[str, Any]:
        """Settings that draw from the whole softmax, as the local engine does."""
        return {"top_p": 1.0}

    async def _complete(
        self, prompt: Prompt, given: str | list[int], **settings: Any
    ) -> tuple[TextChoice, Usage]:
        body = {"model": self._model.id, "prompt": given, "max_tokens": 1, "temperature": 0}
        reply = await self._connection.ask(
            texts.as_text(prompt), "completions", body | settings, Choices[TextChoice]
        )
        return reply.choices[0], reply.usage or Usage()


class _Tokens(Struct):
    tokens: list[int]


class Tokenizing(Completions):
    """vLLM and SGLang, whose /tokenize applies the chat template."""

    async def continues_replies(self) -> bool:
        begun = Chat("Count.", "Be brief.", reply="one two")
        alone, joint = await together(self._encode(begun, end) for end in ("", " three"))
        return len(joint) > len(alone) and joint[: len(alone)] == alone

    async def _encode(self, prompt: Prompt, ending: str = "") -> list[int]:
        body: dict[str, Any] = {"model": self._model.id}
        if isinstance(prompt, str) or self._chat is None:
            body["prompt"] = texts.as_text(prompt) + ending
        else:
            body |= NO_THINKING
            body["messages"] = texts.turns(prompt, system="system" not in self._chat.rejects)
            if begun := prompt.reply + ending:
                body["messages"].append({"role": "assistant", "content": texts.inert(begun)})
                body["continue_final_message"] = True
                # vLLM refuses to continue without this, and SGLang with it.
                if self._model.owned_by == "vllm":
                    body["add_generation_prompt"] = False
        path = f"{self._connection.root}/tokenize"
        return (await self._connection.ask(texts.as_text(prompt), path, body, _Tokens)).tokens

    def _sampling(self) -> dict[str, Any]:
        return super()._sampling() | {"top_k": -1, "repetition_penalty": 1.0}


def distinct_samples(request: Request) -> int:
    return request.n if isinstance(request, Generate) and request.temperature else 1


def seam(prompt: Sequence[object], joint: Sequence[Sequence[object]]) -> int:
    """Where scoring begins: at the first token that a continuation changes or adds."""
    if start := shared_tokens(prompt, joint):
        return start
    raise InputError("a server cannot score a text's first token: give a longer prompt.")
