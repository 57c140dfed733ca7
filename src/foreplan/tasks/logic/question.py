"""Facts, and a claim to judge true or false."""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from foreplan.core.answer import Step
from foreplan.core.errors import InputError
from foreplan.lm.meter import Meter
from foreplan.tasks.logic.generator import Puzzle, random_puzzle
from foreplan.tasks.questions.question import (
    Question,
    Reasoning,
    TreeSettings,
    Worked,
    after_mark,
    sentences,
    without_thinking,
)

_VERDICTS = {"true": "True", "yes": "True", "false": "False", "no": "False", "not true": "False"}


@cache
def example_puzzles() -> list[Puzzle]:
    """Two true and two false, from seeds that no suite uses."""
    found: list[Puzzle] = []
    random = Random("worked examples")
    for hops, answer in (2, "True"), (3, "False"), (2, "False"), (3, "True"):
        while (puzzle := random_puzzle(random, hops)).answer != answer:
            pass
        found.append(puzzle)
    return found


@cache
def _examples() -> list[Worked]:
    def worked(puzzle: Puzzle) -> Worked:
        proof = puzzle.proof
        steps = [
            (f'What follows from "{claim}"?', f"{fact} {new}", new.rstrip("."))
            for claim, fact, new in zip(proof[::2], proof[1::2], proof[2::2], strict=False)
        ]
        steps[0] = (steps[0][0], f"{proof[0]} {steps[0][1]}", steps[0][2])
        verdict = f"That {'agrees with' if puzzle.answer == 'True' else 'contradicts'} the claim."
        return Worked(
            puzzle.text, [*steps, (f"True or false: {puzzle.query}", verdict, puzzle.answer)]
        )

    return [worked(puzzle) for puzzle in example_puzzles()]


class LogicQuestion(Question):
    defaults = TreeSettings(
        iterations=20,
        max_depth=7,
        proposals=9,
        samples=1,
        temperature=0.5,
        pick="best",
        weights={"self_evaluation": 1, "confidence": 0, "likelihood": 0},
    )

    def __init__(self, text: str) -> None:
        super().__init__(text)
        lead = r"(?i)\b(true or false|is it true that)\b[:,?]?\s*"
        *facts, query = sentences(re.sub(lead, "", self.text)) or [""]
        if not facts:
            raise InputError(
                'a logic question is some facts and then a claim, as in "Every cat is a mammal. '
                'Tom is a cat. True or false: Tom is a mammal."'
            )
        self.facts = facts
        self.query = (
            query
            if query.endswith("?") and query.startswith(("Is ", "Are ", "Do"))
            else f"{query.rstrip('?.')}."
        )
        self.query = self.query[0].upper() + self.query[1:]
        # The proof starts from the last fact that begins with a word of the claim.
        words = normal(query).split()[:2]
        about = [fact for fact in facts if normal(fact).partition(" ")[0] in words]
        self.start = (about or facts)[-1]

    @property
    def examples(self) -> Sequence[Worked]:
        return _examples()

    @property
    def last_question(self) -> str:
        return f"True or false: {self.query}"

    def read(self, reply: str) -> str | None:
        text = re.sub(r"(?i)true or false", "", without_thinking(reply))
        if (stated := after_mark(text)) is not None:
            found = re.findall(r"\b(not true|true|false|yes|no)\b", stated.lower())[:1]
        else:
            found = re.findall(r"\b(not true|true|false)\b", text.lower())[-1:]
            found = found or re.findall(r"^\W*(yes|no)[.,!*]*(?:$|(?<=[.,!]))", text.lower())
        return _VERDICTS[found[0]] if found else None

    def claims(self, steps: Sequence[Step]) -> list[str]:
        """The sentences about the subject, from the start, each once."""
        subject = re.split(r" (?:is|are) ", self.start)[0].lower() + " "
        said = [one for step in steps for one in sentences(step.outcome)]
        about = [self.start, *[one for one in said if one.lower().startswith(subject)]]
        return list({normal(claim): claim for claim in about}.values())

    def reasoning(self, model: Meter, settings: TreeSettings) -> Reasoning:
        from foreplan.tasks.logic.proofs import Proofs

        return Proofs(self, model, settings)


def normal(sentence: str) -> str:
    """The words alone, for comparing sentences."""
    return " ".join(re.findall(r"[\w-]+", sentence.lower()))
