"""Seeded logic problems over made-up words, so that only the facts can settle them."""

from itertools import pairwise
from random import Random
from typing import NamedTuple

_KINDS = "blick dax fep glorp jind kreb lorn murf nask plon quib rask snib tove vorp zeb".split()
_TRAITS = "bright cold damp heavy hollow loud quick round sour striped tall wooden".split()
_SUBJECTS = [f"Specimen {letter}" for letter in "KLMNPRST"]


class Puzzle(NamedTuple):
    facts: list[str]
    """The last is about the subject."""
    query: str
    proof: list[str]
    """Claims and the facts between them: claim, fact, claim, ..., claim."""
    answer: str

    @property
    def text(self) -> str:
        return f"{' '.join(self.facts)} True or false: {self.query}"


def random_puzzle(random: Random, hops: int) -> Puzzle:
    """A chain of `hops` facts, among others that lead aside. Takes 1 to 10 hops."""
    *chain, beyond, apart = random.sample(_KINDS, hops + 2)
    trait, *others = random.sample(_TRAITS, 1 + hops // 2 + 1)
    subject = random.choice(_SUBJECTS)
    has, asked = random.choices([trait, f"not {trait}"], k=2)

    def rule(kind: str, what: str, *, noun: bool = False) -> str:
        if random.random() < 1 / 3:
            return f"{kind.capitalize()}s are {what}{'s' * noun}."
        return f"{random.choice(['Every', 'Each'])} {kind} is {'a ' * noun}{what}."

    used = [rule(a, b, noun=True) for a, b in pairwise(chain)] + [rule(chain[-1], has)]
    claims = [f"{subject} is a {kind}." for kind in chain] + [f"{subject} is {has}."]
    # The opposite trait, of a kind outside the chain, defeats matching on words alone.
    facts = [*used, rule(apart, trait if has != trait else f"not {trait}")]
    facts += [rule(chain[-1], beyond, noun=True), *[rule(random.choice(chain), t) for t in others]]
    random.shuffle(facts)
    proof = [claims[0], *[line for pair in zip(used, claims[1:], strict=True) for line in pair]]
    return Puzzle([*facts, claims[0]], f"{subject} is {asked}.", proof, str(asked == has))
