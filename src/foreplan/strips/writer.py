"""A domain as PDDL text that other planners read."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import count

from foreplan.core.errors import InputError
from foreplan.core.words import printable
from foreplan.domain.rules import ANY, Action, Domain, Literal, Number, Type, beyond_facts
from foreplan.domain.terms import Atom

_WIDTH = 100
_NAME = re.compile(r"[a-z][a-z0-9_-]*")
_KEYWORDS = "and or not imply exists forall when either increase decrease assign object number"


def write_domain(
    domain: Domain,
    notes: Sequence[str] = (),
    action_notes: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """The notes become comments. A name that PDDL cannot hold is respelt, and a comment says so."""
    if feature := beyond_facts(domain):
        raise InputError(f"only STRIPS rules can be written, and this domain has {feature}.")
    if rich := [name for name, action in domain.actions.items() if not action.is_strips]:
        raise InputError(f'only STRIPS rules can be written, and "{rich[0]}" uses ADL.')
    writer = _Writer(domain)
    lines = [*_comments([*notes, *writer.respelt()], ""), *writer.declarations()]
    for action in domain.actions.values():
        lines += ["", *_comments((action_notes or {}).get(action.name, ()), "  ")]
        lines += writer.action(action)
    return "\n".join([*lines, ")", ""])


def legal_names(names: Iterable[str]) -> dict[str, str]:
    """A different PDDL name for each name. Those that are legal already stay as they are."""
    wanted = dict.fromkeys(names)
    taken = set(_KEYWORDS.split())
    legal = {name: name for name in wanted if _NAME.fullmatch(name) and name not in taken}
    taken.update(legal)
    for name in wanted:
        if name not in legal:
            stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())
            stem = stem if _NAME.fullmatch(stem) else f"x{stem}"
            spellings = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            legal[name] = next(one for one in spellings if one not in taken)
            taken.add(legal[name])
    return legal


def _comments(notes: Iterable[str], indent: str) -> Iterator[str]:
    for note in notes:
        # One line of ASCII: no name can end the comment, and Fast Downward's reader takes it.
        text = printable(note).replace("\n", r"\n").encode("ascii", "backslashreplace").decode()
        yield from _wrapped(text, f"{indent}; ", f"{indent};   ")


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _block(head: str, items: Iterable[str], indent: str) -> list[str]:
    """A form on one line if it fits, else with an item on each."""
    items = list(items)
    line = f"{indent}{' '.join([head, *items])})"
    if len(line) <= _WIDTH or not items:
        return [line]
    return [
        f"{indent}{head}",
        *[f"{indent}  {item}" for item in items[:-1]],
        f"{indent}  {items[-1]})",
    ]


class _Writer:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.literals = [
            x for one in domain.actions.values() for x in one.precondition + one.effect
        ]
        # A tool task declares no predicates.
        used = {atom[0]: (ANY,) * (len(atom) - 1) for atom, _ in self.literals if atom[0] != "="}
        self.predicates = used | dict(domain.predicates)
        self.costs = bool(domain.functions) or any(one.cost for one in domain.actions.values())
        self.functions = {"total-cost": (), **domain.functions} if self.costs else {}
        self.types = [name for name in domain.types if name != "object"]
        self.names = {
            "action": legal_names(domain.actions),
            "predicate": legal_names([*self.predicates, *self.functions]),
            "constant": legal_names(domain.constants),
            "type": legal_names(self.types),
        }

    def respelt(self) -> Iterator[str]:
        for role, names in self.names.items():
            for name, legal in names.items():
                if name.lower() != legal:
                    yield f'The {role} "{name}" is written {legal}.'

    def declarations(self) -> Iterator[str]:
        domain = self.domain
        conditions = [x for action in domain.actions.values() for x in action.precondition]
        needs = {
            ":strips": True,
            ":typing": bool(self.types),
            ":negative-preconditions": any(not holds for _, holds in conditions),
            ":equality": any(atom[0] == "=" for atom, _ in conditions),
            ":action-costs": self.costs,
        }
        yield f"(define (domain {legal_names([domain.name])[domain.name]})"
        yield from _block("(:requirements", [need for need in needs if needs[need]], "  ")
        sections = {
            "(:types": [
                self._typed(self.names["type"][name], (parent,))
                for name in self.types
                for parent in self._narrowest(domain.types[name] - {name})
            ],
            "(:constants": [
                self._typed(self.names["constant"][name], self._narrowest(kinds))
                for name, kinds in domain.constants.items()
            ],
            "(:predicates": [self._declared(*one) for one in sorted(self.predicates.items())],
            "(:functions": [f"{self._declared(*one)} - number" for one in self.functions.items()],
        }
        for head, items in sections.items():
            yield from _block(head, items, "  ") if items else ()

    def action(self, action: Action) -> list[str]:
        variables = legal_names(name.removeprefix("?") for name, _ in action.parameters)
        terms = self.names["constant"] | {f"?{old}": f"?{new}" for old, new in variables.items()}

        def atom(parts: Atom) -> str:
            name = self.names["predicate"].get(parts[0], parts[0])
            return f"({' '.join([name, *[terms[term] for term in parts[1:]]])})"

        def literal(one: Literal) -> str:
            return atom(one.atom) if one.holds else f"(not {atom(one.atom)})"

        costs = [atom(term) if isinstance(term, tuple) else _number(term) for term in action.cost]
        effect = [*map(literal, action.effect), *[f"(increase (total-cost) {c})" for c in costs]]
        parameters = " ".join(self._typed(terms[name], kind) for name, kind in action.parameters)
        lines = [
            f"  (:action {self.names['action'][action.name]}",
            f"    :parameters ({parameters})",
            *_block(":precondition (and", map(literal, action.precondition), "    "),
            *_block(":effect (and", effect, "    "),
        ]
        return [*lines[:-1], f"{lines[-1]})"]

    def _narrowest(self, kinds: frozenset[str]) -> Type:
        above = {one for kind in kinds for one in self.domain.types[kind] if one != kind}
        return tuple(sorted(kinds - above)) or ANY

    def _typed(self, name: str, kind: Type) -> str:
        if not self.types:
            return name
        names = [self.names["type"].get(one, one) for one in kind]
        return f"{name} - {names[0] if len(names) == 1 else '(either ' + ' '.join(names) + ')'}"

    def _declared(self, name: str, kinds: Sequence[Type]) -> str:
        variables = [self._typed(f"?x{at}", kind) for at, kind in enumerate(kinds, 1)]
        return f"({' '.join([self.names['predicate'][name], *variables])})"


def _number(value: Number) -> str:
    return f"{Decimal(value.numerator) / value.denominator:f}"
