"""Reasoning by sub-questions, as RAP does for maths. A state is those answered so far."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from foreplan.core.model import Chat, Generate, Request, Score
from foreplan.core.world import NoState, Prediction, Rewards
from foreplan.lm.judging import majority, sibling_rewards, yes_or_no
from foreplan.lm.meter import Meter
from foreplan.lm.sampling import read_replies
from foreplan.system.resources import package_text
from foreplan.tasks.questions.question import (
    NEXT_PROBLEM,
    Question,
    Reasoning,
    TreeSettings,
    Worked,
    without_thinking,
)

_FINALLY = "Finally:"
_QUESTION_TOKENS = 64
_ANSWER_TOKENS = 128
_SAMPLES_A_ROUND = 2


class Answered(NamedTuple):
    question: str
    text: str
    value: str


State = tuple[Answered, ...]


def is_final(sub_question: str) -> bool:
    return sub_question.startswith(_FINALLY)


class Dialogue:
    """The prompts of one question, and the reading of their replies."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.final = f"{_FINALLY} {question.last_question}"
        self._shown = [_lines(_answered(one)) for one in question.examples]

    def asking(self, state: State) -> Chat:
        return self._continued(f"{_lines(state)}\nQ{len(state) + 1}:")

    def answering(self, state: State, asked: str, temperature: float, n: int) -> Generate:
        number = len(state) + 1
        prompt = self._continued(f"{_lines(state)}\nQ{number}: {asked}\nA{number}:")
        stop = (f"\nQ{number + 1}", NEXT_PROBLEM)
        return Generate(prompt, stop, _ANSWER_TOKENS, temperature, n)

    def splitting(self, temperature: float, n: int, most: int) -> Generate:
        shown = [_numbered(s.question for s in _answered(one)) for one in self.question.examples]
        prompt = self.question.prompt("split.txt", shown, "Q1:")
        # The last question is the problem's own, so the model need not write it out.
        stop = (": Finally", f"\nQ{most}", NEXT_PROBLEM)
        return Generate(prompt, stop, _QUESTION_TOKENS * most, temperature, n)

    def judging(self, state: State, asked: str) -> Chat:
        def case(problem: str, before: Iterable[str], new: str) -> str:
            return f"Problem: {problem}\n{_numbered(before)}\nNew question: {new}".replace(
                "\n\n", "\n"
            )

        shown = []
        for index, one in enumerate(self.question.examples):
            questions = [step.question for step in _answered(one)]
            good = (case(one.problem, questions[:-1], questions[-1]), "Useful? Yes")
            first = (case(one.problem, [], questions[0]), "Useful? Yes")
            early = (case(one.problem, [], questions[-1]), "Useful? No")
            idle = (case(one.problem, questions[:1], one.detour), "Useful? No")
            shown.append((first, idle, early, good)[index % 4])
        text = case(self.question.text, (step.question for step in state), asked)
        return Chat(text, package_text(__package__, "useful.txt"), tuple(shown), "Useful?")

    def read_question(self, reply: str) -> str | None:
        text = " ".join(without_thinking(reply).split())
        if (
            text.lower().startswith("finally")
            or text.lower() == self.question.last_question.lower()
        ):
            return self.final
        return text or None

    def read_questions(self, reply: str) -> list[str]:
        lines = (re.sub(r"^\s*Q\d+:?", "", line) for line in without_thinking(reply).splitlines())
        found = [asked for line in lines if (asked := self.read_question(line))]
        return [*dict.fromkeys(asked for asked in found if asked != self.final), self.final]

    def read_answer(self, asked: str, reply: str) -> Answered | None:
        text = " ".join(without_thinking(reply).split())
        value = (self.question.read if is_final(asked) else self.question.read_step)(text)
        return None if value is None else Answered(asked, text, value)

    def _continued(self, reply: str) -> Chat:
        return self.question.prompt("steps.txt", self._shown, reply.lstrip())


class SubQuestions(Reasoning):
    def __init__(self, question: Question, model: Meter, settings: TreeSettings) -> None:
        self.dialogue, self.model, self.settings = Dialogue(question), model, settings

    def start(self) -> State:
        return ()

    def actions(self, state: State) -> list[str]:
        dialogue, settings = self.dialogue, self.settings
        if len(state) >= settings.max_depth - 1:
            return [dialogue.final]
        request = Generate(
            dialogue.asking(state),
            ("\n",),
            _QUESTION_TOKENS,
            settings.temperature,
            settings.proposals,
        )
        (proposed,) = read_replies(self.model, [request], dialogue.read_question)
        asked = {step.question for step in state}
        return [*dict.fromkeys(q for q in proposed if q and q not in asked)] or [dialogue.final]

    def predict(self, state: State, action: str) -> Prediction | NoState:
        """Sample answers in rounds, until one has a clear majority."""
        samples = self.settings.samples
        answers: list[Answered | None] = []
        while len(answers) < samples and not clear_majority(_values(answers), samples):
            count = min(_SAMPLES_A_ROUND, samples - len(answers))
            temperature = self.settings.temperature if samples > 1 else 0.0
            request = self.dialogue.answering(state, action, temperature, count)
            (more,) = read_replies(
                self.model, [request], lambda t: self.dialogue.read_answer(action, t)
            )
            answers += more
        if (winner := majority(_values(answers))) is None:
            return NoState.UNKNOWN
        step = next(one for one in answers if one and one.value == winner[0])
        return Prediction((*state, step), winner[1], "model")

    def is_goal(self, state: State) -> bool:
        return bool(state) and is_final(state[-1].question)

    def before(self, state: State, actions: Sequence[str]) -> Sequence[Rewards]:
        def verdicts() -> list[Request]:
            return [yes_or_no(self.dialogue.judging(state, action)) for action in actions]

        def likelihood() -> Score:
            return Score(self.dialogue.asking(state), tuple(f" {action}" for action in actions))

        rewards = sibling_rewards(
            self.model, self.settings.weights, len(actions), verdicts, likelihood
        )
        return [reward | {"confidence": 1.0} for reward in rewards]

    def after(self, state: State, action: str, prediction: Prediction) -> Rewards:
        return {"confidence": prediction.confidence}

    def answer(self, state: State) -> str:
        return state[-1].value

    def said(self, state: State) -> tuple[str, str]:
        return state[-1].question, state[-1].text


def clear_majority(votes: Sequence[str | None], most: int) -> bool:
    """Whether to stop sampling: two or more agree and outnumber the rest, or none can catch up."""
    first, second, *_ = [*sorted(Counter(filter(None, votes)).values(), reverse=True), 0, 0]
    return (first >= 2 and 2 * first > len(votes)) or first - second > most - len(votes)


def _values(answers: Sequence[Answered | None]) -> list[str | None]:
    return [answer.value if answer else None for answer in answers]


def _answered(example: Worked) -> State:
    *rest, last = [Answered(q, f"{work} The answer is {v}.", v) for q, work, v in example.steps]
    return (*rest, last._replace(question=f"{_FINALLY} {last.question}"))


def _lines(state: State) -> str:
    return "\n".join(f"Q{n}: {one.question}\nA{n}: {one.text}" for n, one in enumerate(state, 1))


def _numbered(questions: Iterable[str]) -> str:
    return "\n".join(f"Q{number}: {question}" for number, question in enumerate(questions, 1))
