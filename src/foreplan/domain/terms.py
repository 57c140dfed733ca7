"""What a fact is made of. A plain `str` names an object, whatever characters it has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Self

Atom = tuple[str, ...]
"""A name and its terms: a fact `("on", "a", "b")`, or a call `("stack", "a", "b")`."""

Facts = frozenset[Atom]
Place = tuple[str, int]
"""A predicate, and the position of one of its terms."""

Binding = Mapping[str, str]
"""The object that each variable or placeholder stands for."""


class Variable(str):
    """A term that stands for an object. Its text is how people write it, such as `?order`."""

    __slots__ = ()


class Placeholder(str):
    """An object in a plan that has no name yet. It equals no object, even one of the same text."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


NEW_OBJECTS = tuple(Placeholder(f"<new {number}>") for number in range(1, 257))
"""The objects that calls will make, until their results name them."""

UNSPECIFIED = Placeholder("<unspecified>")
"""An argument that nothing has given a value."""


MASK = "***"


class Secret(str):
    """An object that compares as its value, and prints and serialises as `***`."""

    value: str

    def __new__(cls, value: str) -> Self:
        secret = super().__new__(cls, MASK)
        secret.value = revealed(value)
        return secret

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and self.value == revealed(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def revealed(term: str) -> str:
    """The object's real name, which only a tool may be given."""
    return term.value if isinstance(term, Secret) else term


def is_variable(term: str) -> bool:
    return isinstance(term, Variable)


def is_word(name: str) -> bool:
    """Whether the name can be an argument in a line of a plan."""
    return name.isprintable() and name[:1] not in "?" and set(name).isdisjoint(" ();")


def is_new(term: str) -> bool:
    """Whether the term stands for an object that a call will make."""
    return isinstance(term, Placeholder) and term is not UNSPECIFIED


def variables_of(atoms: Iterable[Atom]) -> list[str]:
    """Each variable once, in the order of its first use."""
    return list({term: None for atom in atoms for term in atom if isinstance(term, Variable)})


def bound(atom: Atom, binding: Binding) -> Atom:
    """The atom with its variables replaced."""
    return (atom[0], *[binding.get(term, term) for term in atom[1:]])


def unify(
    pattern: Atom, fact: Atom, is_open: Callable[[str], bool] = is_variable
) -> dict[str, str] | None:
    """The values of the pattern's open terms that turn it into the fact, if there are any."""
    if pattern[0] != fact[0] or len(pattern) != len(fact):
        return None
    binding: dict[str, str] = {}
    for term, name in zip(pattern[1:], fact[1:], strict=True):
        if (binding.setdefault(term, name) if is_open(term) else term) != name:
            return None
    return binding
