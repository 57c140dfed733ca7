"""A question with lettered options."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from foreplan.core.errors import InputError
from foreplan.tasks.questions.question import (
    Question,
    Worked,
    after_mark,
    stored_examples,
    without_thinking,
)


class ChoiceQuestion(Question):
    def __init__(self, text: str, options: Sequence[str]) -> None:
        if not 2 <= len(options) <= len(ascii_uppercase):
            raise InputError(f"a question needs 2 to 26 options, not {len(options)}.")
        self.options = dict(zip(ascii_uppercase, options, strict=False))
        super().__init__("\n".join([text.strip(), *[f"{k}. {v}" for k, v in self.options.items()]]))

    @property
    def examples(self) -> Sequence[Worked]:
        return stored_examples(__package__)

    @property
    def last_question(self) -> str:
        return "Which option is right?"

    def read(self, reply: str) -> str | None:
        text = re.sub(r"\\text\w*\{|[*_$]", "", without_thinking(reply)).strip()
        boxed = re.findall(r"\\boxed\{([^{}]*)", text)
        stated = (boxed[-1] if boxed else after_mark(text) or text.rpartition("\n")[2]).strip(" .")
        spelt = [k for k, v in self.options.items() if v.strip(" .").lower() == stated.lower()]
        # "A" and "I" are words too: a letter counts where no word follows it directly.
        letter = re.match(
            r"(?:[Oo]ption |[Cc]hoice )?\(?([A-Za-z])(?:[).:,]|$| [-(]| because)", stated
        )
        if letter and letter[1].upper() in self.options and (letter[1].isupper() or not spelt):
            return letter[1].upper()
        named = set(re.findall(r"(?:\b[Oo]ption |\()([A-Z])\b", stated)) & self.options.keys()
        found = spelt or list(named)
        return found[0] if len(found) == 1 else None
