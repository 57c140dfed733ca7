"""A question with a short final answer, and the worked examples that show a model how to reply."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

from foreplan.core.answer import Step
from foreplan.core.errors import InputError
from foreplan.core.model import Chat
from foreplan.core.world import Guide, World
from foreplan.lm.meter import Meter
from foreplan.system.resources import package_text

MAX_CHARACTERS = 100_000
NEXT_PROBLEM = "\nProblem:"
"""Where a base model, having answered, goes on to invent a problem of its own."""

_THINKING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# GSM8K ends on "#### 18", which is not the heading "#### 2. Add".
_ANSWER_MARK = re.compile(
    r"####(?= *[^\sA-Za-z]+ *$)|\b(?:answer|(?:correct|right|best) (?:option|choice))\b[*_]*\s*"
    r"(?:is\b|would be\b|[:=])",
    re.IGNORECASE | re.MULTILINE,
)
_MOST_MARKS = 8
_SENTENCE_END = re.compile(
    r"(?<=[.?!])(?<!\b[MD]r\.)(?<!\bMs\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!\b[ap]\.m\.)\s+|\n"
)


class Worked(NamedTuple):
    problem: str
    steps: Sequence[tuple[str, str, str]]
    """A sub-question, the working, and its short answer. The last answers the problem."""
    detour: str = ""
    """A sub-question that is of no use."""


class TreeSettings(NamedTuple):
    iterations: int
    max_depth: int
    proposals: int
    samples: int
    temperature: float
    pick: str
    weights: Mapping[str, float]


class Reasoning(World[Any, Any], Guide[Any, Any]):
    """A question as a world: the model proposes the steps, predicts them and judges them."""

    exact = False

    @abstractmethod
    def answer(self, state: Any) -> str: ...

    @abstractmethod
    def said(self, state: Any) -> tuple[str, str]:
        """The last step's action and outcome, in words."""


class Question(ABC):
    defaults: ClassVar[TreeSettings] = TreeSettings(
        iterations=10,
        max_depth=6,
        proposals=4,
        samples=8,
        temperature=0.8,
        pick="aggregate",
        weights={"self_evaluation": 1, "confidence": 1, "likelihood": 0},
    )

    def __init__(self, text: str) -> None:
        if not text.strip():
            raise InputError("the question is empty.")
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the question is past the limit of {MAX_CHARACTERS:,} characters.")
        self.text = text.strip()

    @property
    @abstractmethod
    def examples(self) -> Sequence[Worked]: ...

    @abstractmethod
    def read(self, reply: str) -> str | None:
        """The final answer in a reply, in a form that equal answers share."""

    def read_step(self, reply: str) -> str | None:
        """The same for the reply to a sub-question."""
        return " ".join(next(stated_answers(reply), reply).lower().split()).strip(" .*") or None

    def matches(self, answer: str, expected: str) -> bool:
        return answer == expected

    def claims(self, steps: Sequence[Step]) -> list[str]:
        return []

    @property
    def last_question(self) -> str:
        """What the problem itself asks, with any instruction that follows."""
        parts = sentences(self.text)
        asking = [at for at, part in enumerate(parts) if part.endswith("?")]
        return " ".join(parts[asking[-1] if asking else -1 :])

    def reasoning(self, model: Meter, settings: TreeSettings) -> Reasoning:
        from foreplan.tasks.questions.subquestions import SubQuestions

        return SubQuestions(self, model, settings)

    def prompt(self, instruction: str, shown: Sequence[str], reply: str) -> Chat:
        """`shown` has the reply to each example. The instruction is a file beside this one."""
        problems = [f"Problem: {one.problem}" for one in self.examples]
        examples = tuple(zip(problems, shown, strict=True))
        return Chat(
            f"Problem: {self.text}", package_text(__package__, instruction), examples, reply
        )

    def chain_prompt(self) -> Chat:
        shown = [
            f"Solution: {' '.join(step[1] for step in one.steps)} The answer is {one.steps[-1][2]}."
            for one in self.examples
        ]
        return self.prompt("chain.txt", shown, "Solution:")


@cache
def stored_examples(package: str) -> list[Worked]:
    return [Worked(**one) for one in json.loads(package_text(package, "examples.json"))]


def sentences(text: str) -> list[str]:
    return [one.strip() for one in _SENTENCE_END.split(text) if one.strip()]


def without_thinking(reply: str) -> str:
    # Some templates open the block themselves, so that only its end is in the reply.
    return _THINKING.sub("", reply).rpartition("</think>")[2]


def stated_answers(reply: str) -> Iterator[str]:
    """What follows each "the answer is", or the like, to the end of its line. The last first."""
    for mark in reversed(list(_ANSWER_MARK.finditer(reply))[-_MOST_MARKS:]):
        rest = reply[mark.end() :].lstrip(" \t\n:*_")
        if rest := re.sub(r"^(\$\$|\\\[)\s*", "", rest).partition("\n")[0].strip():
            yield rest
