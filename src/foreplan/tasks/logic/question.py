"""Facts, and a claim to judge true or false."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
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
    sentences,
    stated_answers,
    without_thinking,
)

_VERDICT = re.compile(r"((?:not|n't|n\u2019t|never) (?:be |been )?)?\b(true|false)\b")
_SMALL_WORDS = {"the", "a", "an", "is", "are", "does", "do"}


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
        # The proof starts from the last of the facts that begin most like the claim.
        self.start = max(facts[::-1], key=lambda fact: _shared_start(fact, query))

    @property
    def examples(self) -> Sequence[Worked]:
        return _examples()

    @property
    def last_question(self) -> str:
        return f"True or false: {self.query}"

    def read(self, reply: str) -> str | None:
        text = re.sub(r"true or false|[*_]", "", without_thinking(reply).lower()).strip()
        marked = list(stated_answers(text))
        for stated in marked or [text]:
            if "neither" in stated or "whether" in stated.rpartition(". ")[2]:
                continue
            if word := re.match(r"\W*(true|false|yes|no)(?:[.,!]|$| because| since)", stated):
                return str(word[1] in ("true", "yes"))
            if found := _VERDICT.findall(stated):
                denial, verdict = found[0 if marked else -1]
                return str((verdict == "true") != bool(denial))
        return None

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


def _shared_start(fact: str, query: str) -> int:
    """How many words of the fact's subject begin the query."""
    subject = re.split(r" (?:is|are) ", fact)[0]
    ours, theirs = (
        [w for w in normal(text).split() if w not in _SMALL_WORDS] for text in (subject, query)
    )
    return sum(takewhile(bool, map(str.__eq__, ours, theirs)))
