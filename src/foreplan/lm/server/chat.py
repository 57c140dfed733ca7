"""Text through /chat/completions, which every server has, and each with its own exceptions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from foreplan.core.continuations import until_stop
from foreplan.core.errors import ModelError
from foreplan.core.model import Chat, Generate, Reply
from foreplan.core.notices import notify
from foreplan.core.seeds import stable_seed
from foreplan.lm.server import texts
from foreplan.lm.server.connection import Connection, Rejected
from foreplan.lm.server.gate import together
from foreplan.lm.server.wire import ChatChoice, Choices, Logprobs, Usage

THINKING_TOKENS = 8192
"""What a reasoning model may spend on top of a request's `max_tokens`."""
MOST_STOPS = 4
_MOST_SAMPLES = 8
_OPTIONAL = ("seed", "temperature", "stop", "logprobs", "chat_template_kwargs")
_NO_ROOM = re.compile("Could not finish the message")
_FILTERED = re.compile("content_filter|content_policy|invalid_prompt")
TOO_LONG = re.compile(
    r"(?i)context.(length|size|window)|prompt is too long|input token count|maximum model length"
)


@dataclass(frozen=True)
class Said:
    """One sample without its thinking. The first of a request carries the request's tokens."""

    text: str = ""
    cut_off: bool = False
    refused: bool = False
    alternatives: Sequence[tuple[str, float]] = ()
    read: int = 0
    written: int = 0


def ranking(alternatives: Sequence[tuple[str, float]], top: int, prompt_tokens: int) -> Reply:
    if not alternatives:
        raise ModelError("the server gives no probabilities of next tokens.")
    tokens, logprobs = zip(*alternatives[:top], strict=True)
    return Reply(tokens, logprobs, prompt_tokens)


def sample_seed(seed: int, index: int) -> int:
    """Small enough for a server that keeps it in 32 bits with a sign."""
    return stable_seed(seed, index) >> 33


class ChatRoute:
    """Learns from each rejection which parameters to leave out, and sends the request again."""

    def __init__(self, connection: Connection, model: str, *, self_hosted: bool) -> None:
        self._connection, self._model = connection, model
        self.thinks = False
        self.top = 20
        # A server with a prefix cache loses nothing by a request for each sample, and gains a seed
        # for each. Only such a server knows the switch that turns a template's thinking off.
        self.rejects = {"n"} if self_hosted else {"chat_template_kwargs"}

    async def generate(self, request: Generate) -> Reply:
        prompt = request.prompt
        begun = prompt if isinstance(prompt, str) else prompt.reply
        # The model may repeat the beginning first: it needs room for that, and no stop within it.
        stops = [stop for stop in request.stop if stop.strip() and stop not in begun]
        room = request.max_tokens + len(begun) // 2
        n = request.n if request.temperature or "temperature" in self.rejects else 1
        samples = await self.sample(
            texts.without_prefill(prompt), room, request.temperature, n, request.seed, stops
        )
        results = [self._finished(said, begun, request.stop) for said in samples]
        written, cut_off = zip(*results * (request.n // n), strict=True)
        return Reply(
            texts=written,
            prompt_tokens=sum(said.read for said in samples),
            generated_tokens=sum(said.written for said in samples),
            cut_off=cut_off,
        )

    def _finished(self, said: Said, begun: str, stops: Sequence[str]) -> tuple[str, bool]:
        text, stopped = until_stop(texts.continuation(begun, said.text), stops)
        fault = "cut off" if said.cut_off and not stopped else "" if said.text.strip() else "empty"
        if fault := "refused" if said.refused else fault:
            self._connection.counts[fault] += 1
        return text, bool(fault)

    async def sample(
        self,
        chat: Chat,
        max_tokens: int,
        temperature: float = 0.0,
        n: int = 1,
        seed: int = 0,
        stops: Sequence[str] = (),
        *,
        logprobs: bool = False,
    ) -> list[Said]:
        async def some(first: int, count: int) -> list[Said]:
            wanted = {
                "temperature": temperature,
                "seed": sample_seed(seed, first),
                "stop": list(stops[:MOST_STOPS]) or None,
                "logprobs": logprobs or None,
                "n": count if count > 1 else None,
            }
            found = (await self._exchange(chat, max_tokens, wanted))[:count]
            if len(found) < count:
                self.rejects.add("n")
            rest = await together(some(first + at, 1) for at in range(len(found), count))
            return [*found, *chain(*rest)]

        step = 1 if "n" in self.rejects else _MOST_SAMPLES
        return [*chain(*await together(some(at, min(step, n - at)) for at in range(0, n, step)))]

    async def _exchange(self, chat: Chat, max_tokens: int, wanted: dict[str, Any]) -> list[Said]:
        limit: int | None = max_tokens
        while True:
            try:
                async with self._connection.gate.turn(chat.plain()):
                    thought, rejected = self.thinks, (self.top, *self.rejects)
                    body = self._body(chat, limit, wanted)
                    reply = await self._connection.send(
                        "chat/completions", body, Choices[ChatChoice]
                    )
                samples = self._read(reply)
            except Rejected as error:
                if _FILTERED.search(error.cause):
                    return [Said(refused=True)] * body.get("n", 1)
                if _NO_ROOM.search(error.cause):
                    self.thinks, samples = True, [Said(cut_off=True)] * body.get("n", 1)
                elif TOO_LONG.search(error.cause):
                    if not (thought and limit):
                        raise
                    limit = None  # The room for thinking is more than the context has left.
                    continue
                else:
                    self._learn(error, body)
                    if rejected == (self.top, *self.rejects):
                        raise
                    continue
            if thought or not self.thinks or all(s.text and not s.cut_off for s in samples):
                return samples
            # It has just turned out to think, and the length or a stop string ended that.
            first, *rest = await self._exchange(chat, max_tokens, wanted)
            read, written = first.read + samples[0].read, first.written + samples[0].written
            return [replace(first, read=read, written=written), *rest]

    def _body(self, chat: Chat, limit: int | None, wanted: dict[str, Any]) -> dict[str, Any]:
        # Ollama would ignore the newer name, and write without end.
        length = "max_completion_tokens" if "max_tokens" in self.rejects else "max_tokens"
        body = wanted | {
            "model": self._model,
            "messages": texts.turns(chat, system="system" not in self.rejects),
            "chat_template_kwargs": {"enable_thinking": False},
            length: limit and limit + THINKING_TOKENS * self.thinks,
        }
        if self.thinks:
            body["stop"] = None  # It would end the thinking.
        body = {k: v for k, v in body.items() if v is not None and k not in self.rejects}
        return body | ({"top_logprobs": self.top} if "logprobs" in body else {})

    def _learn(self, error: Rejected, body: dict[str, Any]) -> None:
        if error.status not in (400, 403, 422):
            return
        cause = error.cause.lower()
        named = {name for name in _OPTIONAL if name in body and name in cause}
        if "max_tokens" in body and "max_completion_tokens" in cause:
            named.add("max_tokens")
        if re.search(r"\b(system|developer)\b", cause) and body["messages"][0]["role"] == "system":
            named.add("system")
        if "top_logprobs" in cause and body.get("top_logprobs", 0) > 5:
            self.top = 5
        else:
            # The name "n" is too short to look for, and servers have other words for it.
            self.rejects |= named or {"n"} & body.keys()
        if "temperature" in named:
            notify(f'"{self._model}" takes no temperature: it samples at its own.')

    def _read(self, reply: Choices[ChatChoice]) -> list[Said]:
        usage = reply.usage or Usage()
        samples: list[Said] = []
        for choice in reply.choices:
            message, cut_off = choice.message, choice.finish_reason == "length"
            whole = message.content or ""
            apart = message.reasoning_content or message.reasoning or usage.shows_thinking
            if not isinstance(whole, str):
                apart = apart or any(part.type == "thinking" for part in whole)
                whole = "".join(part.text for part in whole if part.type == "text")
            text = texts.without_thoughts(whole)
            # Some templates write an empty pair of tags when thinking is off.
            inline = re.sub(r"^\s*<think>\s*</think>\s*", "", whole) != text
            self.thinks |= bool(apart) or inline
            if cut_off and self.thinks and not apart and not inline:
                text = ""  # It may be nothing but thinking, under a tag that the template opened.
            refused = bool(message.refusal) or (choice.finish_reason or "").startswith(
                ("content_filter", "refusal")
            )
            alternatives = (choice.logprobs or Logprobs()).first_alternatives()
            tokens = (0, 0) if samples else (usage.read, usage.written)
            samples.append(Said("" if refused else text, cut_off, refused, alternatives, *tokens))
        return samples
