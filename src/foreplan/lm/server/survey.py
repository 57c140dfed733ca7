"""Finds out what a server can do by trying it, and gives each request the best route."""

from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any

from foreplan.core.errors import InputError, ModelError, did_you_mean
from foreplan.core.model import Chat, Generate, ModelUnavailable, Reply, Request, Score
from foreplan.core.notices import notify
from foreplan.lm.server import choices, texts
from foreplan.lm.server.chat import ChatRoute, ranking
from foreplan.lm.server.completions import Completions, Tokenizing
from foreplan.lm.server.connection import Connection, KeyRefused, Rejected
from foreplan.lm.server.gate import together
from foreplan.lm.server.llamacpp import LlamaCpp
from foreplan.lm.server.wire import Listed, Listing

_FAMILIES = {"llamacpp": LlamaCpp, "vllm": Tokenizing, "sglang": Tokenizing}
_GREETING = Chat("Reply with the word OK.", "Be brief.")
_GREETING_TOKENS, _FIRST_THOUGHTS = 24, 1024
_COUNTING = Generate("1, 2,", max_tokens=1)


async def served(connection: Connection, name: str) -> tuple[Listed, list[str]]:
    """The server's entry for the model, and the names of all its models."""
    try:
        listed = (await connection.send("models", None, Listing)).data or []
    except ModelError as error:
        # A server need not have a list, and a key need not be allowed to read it.
        if isinstance(error, ModelUnavailable) and not isinstance(error, KeyRefused):
            raise
        listed = []
    names = [one.id for one in listed]
    if name in names:
        return listed[names.index(name)], names
    if len(listed) == 1 and listed[0].owned_by in ("llamacpp", "sglang"):
        notify(f'The server ignores the name "{name}": its one model is "{names[0]}".')
        return listed[0], names
    return Listed(name), names


class Routes:
    def __init__(self, connection: Connection, model: Listed, others: Sequence[str]) -> None:
        self._connection, self._model, self._others = connection, model, others
        self._family = _FAMILIES.get(model.owned_by or "")
        self.chat = ChatRoute(connection, model.id, self_hosted=bool(self._family))
        self.has_chat = True
        self.continues = False
        """Whether text is written by `_text`, from exactly the prompt, and not in a chat."""
        self.scoring = ""
        self._text = Completions(connection, model, None)

    async def greet(self) -> None:
        """The first request, which shows a wrong key, model or address, and any thinking."""
        try:
            (said,) = await self.chat.sample(_GREETING, _GREETING_TOKENS)
            if said.cut_off and self._family is Tokenizing and not self.chat.thinks:
                # With no reasoning parser, thinking that the template opened shows only at its end.
                await self.chat.sample(_GREETING, _FIRST_THOUGHTS)
        except Rejected as error:
            try:
                await self._text.answer([_COUNTING])
            except ModelUnavailable:
                raise
            except ModelError:
                raise ModelUnavailable(f"{str(error).rstrip('.')}.{self._hint(error)}") from None
            self.has_chat, self.continues = False, True
        except ModelError as error:
            raise ModelUnavailable(error) from None
        # A reply begun for a model that always thinks would be taken for the start of its thinking.
        if self._family and not self.chat.thinks:
            text = self._family(self._connection, self._model, self.chat if self.has_chat else None)
            if await self._works(text.continues_replies()):
                self._text, self.continues = text, True

    def _hint(self, error: Rejected) -> str:
        name, others = self._model.id, self._others
        if others and name not in others:
            return did_you_mean(name, others) or f" It has: {', '.join(sorted(others)[:8])}."
        lacks_v1 = not self._connection.has_v1 and not others
        return " Most base URLs end in /v1." * (error.status in (404, 405) and lacks_v1)

    async def choose_scoring(self, wanted: str) -> None:
        """The best way that works, or the wanted one if it does."""
        if wanted in ("auto", "exact") and not self.chat.thinks:
            self.scoring = "exact" * await self._works(self._text.scores_exactly())
        if not self.scoring and wanted in ("auto", "top_logprobs") and self.has_chat:
            works = not self.chat.thinks and await self._works(choices.has_top_logprobs(self.chat))
            self.scoring = "top_logprobs" * works
        if not self.scoring and wanted in ("auto", "votes") and self.has_chat:
            self.scoring = "votes"
        if not self.scoring:
            way = "in any way" if wanted == "auto" else f'with scoring "{wanted}"'
            raise ModelUnavailable(f'"{self._model.id}" on this server cannot score {way}.')
        if wanted == "auto" and self.scoring != "exact":
            notify(f"The server cannot score given text, so choices are scored by {self.scoring}.")

    async def answer(self, requests: Sequence[Request]) -> list[Reply]:
        direct = [
            self.scoring == "exact" if isinstance(request, Score) else self.continues
            for request in requests
        ]
        pairs = list(zip(requests, direct, strict=True))
        chatted, written = await together(
            [
                together(self._by_chat(request) for request, way in pairs if not way),
                self._text.answer([request for request, way in pairs if way]),
            ]
        )
        replies = iter(chatted), iter(written)
        return await together(self._answer_only(one, next(replies[way])) for one, way in pairs)

    async def _answer_only(self, request: Request, reply: Reply) -> Reply:
        """A model may greet without thinking, and think here. The chat can tell the two apart."""
        if not (self.continues and self.has_chat and isinstance(request, Generate)):
            return reply
        if isinstance(request.prompt, str) or not any(map(texts.has_thoughts, reply.texts)):
            return reply
        again = await self.chat.generate(request)
        return replace(again, generated_tokens=reply.generated_tokens + again.generated_tokens)

    async def _by_chat(self, request: Request) -> Reply:
        if isinstance(request, Score):
            return await choices.score(self.chat, request, top_logprobs=self.scoring != "votes")
        if isinstance(request, Generate):
            return await self.chat.generate(request)
        if isinstance(request.prompt, str) or request.prompt.reply:
            raise InputError(
                "this server cannot continue a given text, so it ranks only the first token of "
                "a reply. Give a Chat with no reply begun."
            )
        (said,) = await self.chat.sample(request.prompt, 1, logprobs=True)
        return ranking(() if self.chat.thinks else said.alternatives, request.top, said.read)

    async def _works(self, trial: Coroutine[Any, Any, object]) -> bool:
        """Whether the trial succeeds. Losing the server says nothing about what it can do."""
        try:
            return bool(await trial)
        except ModelUnavailable:
            raise
        except ModelError:
            pass
        # A server that is down may answer 500, and the gateway before it 404 or a page.
        try:
            if self.has_chat:
                await self.chat.sample(_GREETING, _GREETING_TOKENS)
            else:
                await self._text.answer([_COUNTING])
        except ModelError as error:
            raise ModelUnavailable(error) from None
        return False
