"""Prompts as messages, and a chat model's reply as the continuation that was asked for."""

import re

from foreplan.core.model import Chat, Prompt

Messages = list[dict[str, str]]

_GO_ON = "Your reply begins as follows. Go on from where it ends.\n"
_CONTINUE = "Continue the text that you are given. Write only what comes next."
# A server reads the markers of a chat template wherever they stand.
_MARKER = re.compile(r"<(?=[|\uff5c][^<>\s]*>|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")
_THINKING = re.compile(r"(?s)^.*</(?:think|thinking|thought)>\s*|<(?:think|thinking|thought)>.*")


def as_text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else prompt.plain()


def inert(text: str) -> str:
    """The text with an invisible space in each marker, so that it cannot end or begin a turn."""
    return _MARKER.sub("\\g<0>\u200b", text)


def turns(chat: Chat, *, system: bool = True) -> Messages:
    """All but the beginning of the reply. With no system role, the instruction opens a turn."""
    said = [inert(text) for pair in (*chat.examples, [chat.question]) for text in pair]
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": text}
        for index, text in enumerate(said)
    ]
    if chat.instruction and system:
        messages.insert(0, {"role": "system", "content": inert(chat.instruction)})
    elif chat.instruction:
        messages[0]["content"] = f"{inert(chat.instruction)}\n\n{said[0]}"
    return messages


def without_prefill(prompt: Prompt) -> Chat:
    """For a server that cannot continue a reply: the reply's beginning goes into the question."""
    if isinstance(prompt, str):
        return Chat(prompt, _CONTINUE)
    question = f"{prompt.question}\n\n{_GO_ON}{prompt.reply}" if prompt.reply else prompt.question
    return Chat(question, prompt.instruction, prompt.examples)


def continuation(begun: str, said: str) -> str:
    """What `said` adds to `begun`, whether or not it first repeats the last lines of that."""
    said = said.lstrip()
    if not begun.strip():
        return said
    lines = begun.strip().split("\n")
    for tail in ("\n".join(lines[start:]) for start in range(len(lines))):
        repeated = re.match(rf"\**{re.escape(tail)}(?:(?<!\w)|\b)\**", said)
        if tail.strip() and repeated:
            said = said[repeated.end() :].lstrip()
            break
    return said if begun[-1].isspace() or not said else f" {said}"


def has_thoughts(text: str) -> bool:
    return bool(_THINKING.search(text))


def without_thoughts(text: str) -> str:
    """The opening tag may have been part of the prompt, and the closing one cut off."""
    return _THINKING.sub("", text)
