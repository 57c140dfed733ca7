"""A question with lettered options."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from foreplan.core.errors import InputError
from foreplan.tasks.questions.question import (
    Question,
    Worked,
    stated_answers,
    stored_examples,
    without_thinking,
)

# "A" and "I" are words too, so a letter counts only before a stop or one of these few words.
_FIRST_LETTER = re.compile(
    r"(?:[Oo]ption |[Cc]hoice )?[(\[]?([A-Za-z])(?:[]).:,]|$| [-(]| (?:because|since|as|is)\b)"
)
_ANOTHER = re.compile(r"[])]?(?:,| or| and) [(\[]?[A-Z](?:[]),.]|$| or| and)")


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
        text = _bare(without_thinking(reply))
        boxed = re.findall(r"\\boxed\{([^{}]*)", text)[-1:]
        stated = boxed or list(stated_answers(text)) or [text.rpartition("\n")[2]]
        return next(filter(None, map(self._letter, stated)), None)

    def _letter(self, stated: str) -> str | None:
        stated = stated.strip(" .")
        spelt = [
            k for k, v in self.options.items() if _bare(v).strip(".").lower() == stated.lower()
        ]
        first = _FIRST_LETTER.match(stated)
        if first and first[1].upper() in self.options and (first[1].isupper() or not spelt):
            return None if _ANOTHER.match(stated, first.end(1)) else first[1].upper()
        named = set(re.findall(r"(?:\b[Oo]ption |\()([A-Z])\b", stated)) & self.options.keys()
        found = spelt or list(named)
        return found[0] if len(found) == 1 else None


def _bare(text: str) -> str:
    return re.sub(r"\\text\w*\{|[*_$]", "", text).strip()
