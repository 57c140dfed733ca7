"""Between text and token ids."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer

from foreplan.core.continuations import shared_tokens
from foreplan.core.errors import InputError
from foreplan.core.model import Chat, Prompt

# Unicode noncharacters. Put before a special token's text, they say that it is only text.
_LITERAL = "\ufdd0\ufdef\ufdd1"
# Long texts are cut before a space between words, where tokens almost never straddle.
_CUT = re.compile(r"(?<=\w) (?=\w)")
_ASKED, _SAID = "\ufdd2", "\ufdd3"  # They hold the places of a question and a reply.
_PIECE = 200
_OVERLAP = 32


class Text:
    """A transformers tokenizer, with care at the seams. Safe to use from many threads."""

    def __init__(self, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError("its tokenizer is not one that the tokenizers library can run.")
        self._chat = tokenizer if tokenizer.chat_template else None
        self._backend: Tokenizer = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        added = self._backend.get_added_tokens_decoder()
        self._specials = {token.content: id_ for id_, token in added.items() if token.special}
        names = "|".join(map(re.escape, sorted(self._specials, key=len, reverse=True))) or "(?!)"
        self._special = re.compile(f"({_LITERAL})?({names})")
        self._anchor = self._ids("a")
        self._anchor_length = len(self._backend.decode(self._anchor, skip_special_tokens=False))
        framed = self._backend.encode("a").ids
        self._bos: list[int] = framed[: framed.index(self._anchor[0])]
        ends = (tokenizer.bos_token_id, tokenizer.eos_token_id)
        self._start = self._bos or [id_ for id_ in ends if id_ is not None][:1]
        self._piece = lru_cache(maxsize=4096)(self._ids_after)
        self._frame = lru_cache(maxsize=256)(self._frames)

    def encode(self, prompt: Prompt) -> list[int]:
        """The prompt's tokens: at least one, since the model needs something to continue."""
        return self._encode(prompt, [""])[0] or self._from_nothing()

    def encode_choices(
        self, prompt: Prompt, continuations: Sequence[str]
    ) -> tuple[list[list[int]], int]:
        """Each continuation encoded jointly with the prompt, and where the scored tokens begin.

        If a token spans the seam, they begin with it, and at the same place for all
        continuations: each then pays for the same end of the prompt.
        """
        alone, *joint = self._encode(prompt, ["", *continuations])
        if shared := shared_tokens(alone, joint):
            return joint, shared
        start = self._from_nothing()
        return [start + tokens for tokens in joint], len(start)

    def opening(self, instruction: str, question: str) -> list[int]:
        """As `encode` on a `Chat`, with the template rendered once for each instruction."""
        head, tail = self._frame(instruction)[0]
        ids = self._tokens(head + self._escape(question) + tail)
        return ids if self._chat or ids[: len(self._bos)] == self._bos else self._bos + ids

    def follow_up(self, instruction: str, question: str) -> list[int]:
        """What lies between one reply and the next, so that no history is encoded anew."""
        head, tail = self._frame(instruction)[1]
        return self._tokens(head + self._escape(question) + tail)

    def reply(self, text: str) -> list[int]:
        return self._tokens(self._escape(text))

    def _frames(self, instruction: str) -> tuple[list[str], list[str]]:
        """The text around a first question, and around a later one."""
        first = self._head(Chat(_ASKED, instruction))
        later = self._head(Chat(_ASKED, instruction, (("a", _SAID),))).partition(_SAID)[2]
        if first.count(_ASKED) != 1 or later.count(_ASKED) != 1:
            raise InputError("the model's chat template does not keep the turns of a conversation.")
        return first.split(_ASKED), later.split(_ASKED)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text that the tokens add to a prompt."""
        # SentencePiece drops the space that begins a text, so something has to come first.
        text: str = self._backend.decode([*self._anchor, *tokens], skip_special_tokens=False)
        return text[self._anchor_length :]

    def _from_nothing(self) -> list[int]:
        if not self._start:
            raise InputError("the prompt is empty, and this model has no token that starts a text.")
        return list(self._start)

    def _encode(self, prompt: Prompt, endings: Sequence[str]) -> list[list[int]]:
        bos = self._bos
        if isinstance(prompt, str):
            texts = [prompt + ending for ending in endings]
        elif isinstance(prompt, Chat):
            head, bos = self._head(prompt), [] if self._chat else bos  # A template has its own.
            texts = [head + self._escape(prompt.reply + ending) for ending in endings]
        else:
            raise InputError(f"a prompt is a string or a Chat, not {type(prompt).__name__}.")
        encoded = [self._tokens(text) for text in texts]
        return [ids if ids[: len(bos)] == bos else bos + ids for ids in encoded]

    def _head(self, chat: Chat) -> str:
        if self._chat is None:
            return self._escape(replace(chat, reply="").plain())
        return self._render(chat, self._chat)

    def _render(self, chat: Chat, tokenizer: Any) -> str:
        def render(instruction: str, first: str) -> str:
            roles = ("user", "assistant")
            turns = [("system", instruction)] if instruction else []
            turns += [(roles[i % 2], text) for i, text in enumerate([first, *said[1:]])]
            text: str = tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in turns],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
            return text

        said = [self._escape(text) for pair in (*chat.examples, [chat.question]) for text in pair]
        instruction = self._escape(chat.instruction)
        try:
            # Some templates reject a system turn, and some drop it without a word.
            if instruction.strip() in (text := render(instruction, said[0])):
                return text
        except TemplateError:
            pass
        try:
            return render("", f"{instruction}\n\n{said[0]}" if instruction else said[0])
        except TemplateError as error:
            raise InputError(f"the model's chat template rejects the prompt: {error}") from None

    def _escape(self, content: str) -> str:
        return self._special.sub(lambda match: _LITERAL + match[2], content)

    def _tokens(self, text: str) -> list[int]:
        """The text's tokens, from cached pieces: a shared prefix is always cut the same way."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode at character {error.start}.") from None
        if _LITERAL in text:
            twin, original = self._twin
            swapped = self._special.sub(lambda m: m[2] if m[1] else _LITERAL + m[2], text)
            return [original.get(i, i) for i in twin.encode(swapped, add_special_tokens=False).ids]
        if len(text) <= _PIECE:
            return self._ids(text)
        tokens: list[int] = []
        start = 0
        while start < len(text):
            cut = _CUT.search(text, start + _PIECE)
            end = cut.start() if cut else len(text)
            piece = self._piece(text[max(0, start - _OVERLAP) : start], text[start:end])
            if piece is None:
                return self._ids(text)
            tokens += piece
            start = end
        return tokens

    def _ids_after(self, before: str, piece: str) -> list[int] | None:
        """The tokens that `piece` adds, or None if it changes the tokens before it."""
        head, whole = self._ids(before), self._ids(before + piece)
        return whole[len(head) :] if whole[: len(head)] == head else None

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._backend.encode(text, add_special_tokens=False).ids
        return ids

    @cached_property
    def _twin(self) -> tuple[Tokenizer, dict[int, int]]:
        """A tokenizer whose special tokens are spelt with a mark, and its ids' originals.

        To it their usual spelling is ordinary text, and all else is split as before.
        """
        spec = json.loads(self._backend.to_str())
        names = {}
        for token in spec["added_tokens"]:
            if token["special"]:
                token["content"] = _LITERAL + token["content"]
            names[token["content"]] = token["id"]
        twin = Tokenizer.from_str(json.dumps(spec))
        return twin, {
            i: names[token.content] for i, token in twin.get_added_tokens_decoder().items()
        }
