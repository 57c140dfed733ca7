"""The names that rules, goals and observations use, and the refusal of slips among them."""

from collections.abc import Collection, Iterable, Sequence

from foreplan.agent.normal_form import NormalForm
from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.domain.goal import Goal
from foreplan.domain.rules import Action, Literal
from foreplan.domain.spelling import close_name
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call, as_condition
from foreplan.domain.terms import Atom, Secret, bound, is_variable, unify
from foreplan.knowledge.corrections import Need

_SEEN = "the observations"
_NAMES = ("name", "login", "email")


class Vocabulary:
    """The names that one agent knows. Those of the goal last only for one run."""

    def __init__(
        self,
        tools: Collection[Action],
        patterns: Sequence[Atom],
        choices: Iterable[str],
        normal_form: NormalForm,
    ) -> None:
        self.normal_form = normal_form
        self.fields: set[str] = set()
        """The predicates that have been observed as a single value, as in `{"lang": "en"}`."""
        self._open_ended = [atom for atom in patterns if any(map(is_variable, atom))]
        self.arities: dict[str, int] = {}
        """Each predicate's one number of arguments, which planning and learning rely on."""
        self._places: dict[str, str] = {}
        self._rules = [tool.literals for tool in tools]
        possible, needs = list(patterns), set[Need]()
        for tool, rule in zip(tools, self._rules, strict=True):
            self._declare([atom for atom, _ in rule], f'the tool "{tool.name}"')
            possible += [atom for atom, _ in tool.effect]
            needs.update((atom[0], holds) for atom, holds in tool.precondition)
        self._declare(patterns, "facts")
        self.known = {atom[0] for atom in possible}
        """The predicates that an effect, the list of `facts` or an observation has named."""
        self._objects = {
            *choices,
            *[t for atom in possible for t in atom[1:] if not is_variable(t)],
        }
        self._in_rules, self._rule_needs = frozenset(self._places), frozenset(needs)
        self._goal: Sequence[Literal] = ()
        self.used, self.needs = self._in_rules, self._rule_needs
        """The predicates of the rules and of the current goal, and those that they depend on."""

    def set_goal(self, goal: Goal) -> Goal:
        """Use its names from now on, in place of the last goal's. Gives it in normal form."""
        for name in {atom[0] for atom, _ in self._goal} - self._in_rules - self.known:
            self.arities.pop(name, None)
            self._places.pop(name, None)
        self._goal = literals = self.normal_form.of_conditions([*goal.achieve, *goal.keep])
        self._declare([atom for atom, _ in literals], "the goal")
        self.used = self._in_rules.union(atom[0] for atom, _ in literals)
        self.needs = self._rule_needs.union((atom[0], holds) for atom, holds in literals)
        return Goal(literals[: len(goal.achieve)], literals[len(goal.achieve) :])

    def check_arities(self, shapes: set[tuple[str, int]]) -> None:
        """Refuse an observation that writes a name of the rules or the goal only in another way."""
        for name, arity in sorted(shapes):
            if name in self.used and (name, self.arities[name]) not in shapes:
                raise self._mismatch(name, arity, _SEEN)

    def tables_of(self, predicate: str) -> set[str]:
        """What the rules and the goal call the objects that they apply a predicate to."""
        names: set[str] = set()
        for rule in (*self._rules, self._goal):
            subjects = {atom[1] for atom, _ in rule if atom[0] == predicate and atom[1:]}
            names.update(atom[0] for atom, _ in rule if len(atom) == 2 and atom[1] in subjects)
            names.update(s[1:].removesuffix("_id") for s in subjects if is_variable(s))
        return {name.removesuffix("s") for name in names}

    def check_spelling(self, literals: Iterable[Literal], state: State, where: str) -> None:
        """Refuse an unknown name that is close to a known one.

        A misspelt fact never holds, so a `not` before it would be met at once.
        """
        for literal in literals:
            (name, *terms), holds = literal
            if name not in self.known and (
                close := close_name(name, self.known, prefixes=not holds)
            ):
                raise _slip(where, literal, name, close)
            names = [t for t in terms if not (is_variable(t) or isinstance(t, Secret))]
            if holds and any(unify(atom, literal.atom) is not None for atom in self._open_ended):
                continue
            if new := [term for term in names if term not in self._objects]:
                self._check_objects(new, literal, state, where)

    def _check_objects(self, names: list[str], literal: Literal, state: State, where: str) -> None:
        objects = {term for fact in state.facts for term in fact[1:]}
        if not literal.holds and literal.atom not in state.facts:
            _check_record_names(names, literal, state, where)
        if not (names := [name for name in names if name not in objects]):
            return
        known = [name for name in objects | self._objects if not isinstance(name, Secret)]
        # Unquoted, "admin(Smith, J)" is read as a fact of two objects, and renamed for that.
        split = {", ".join(fact[1:]): fact for fact in state.facts if "/" in fact[0]}
        rivals = [] if literal.holds else [f for f in state.facts if f[0] == literal.atom[0]]
        for name in names:
            if close := close_name(name, split, prefixes=False):
                raise InputError(
                    f'{where} names "{name}", but {as_call(split[close])} is observed, with a '
                    "comma between two objects. Quote the name there, or observe a tuple."
                )
            denied = (term for fact in rivals for term in fact[1:] if not isinstance(term, Secret))
            close = close_name(name, denied, prefixes=True)
            if close := close or close_name(name, known, prefixes=False):
                raise _slip(where, literal, name, close)

    def _declare(self, atoms: Iterable[Atom], where: str) -> None:
        for name, *terms in atoms:
            if self.arities.setdefault(name, len(terms)) != len(terms):
                raise self._mismatch(name, len(terms), where)
            self._places.setdefault(name, where)

    def _mismatch(self, name: str, arity: int, where: str) -> InputError:
        has, there = counted(self.arities[name], "argument"), self._places.get(name, _SEEN)
        return InputError(f'"{name}" has {has} in {there}, but {arity} in {where}.')


def _check_record_names(names: list[str], literal: Literal, state: State, where: str) -> None:
    """The record `{"id": 1, "name": "ann", "admin": true}` gives `admin(1)`, not `admin(ann)`."""
    for fact in state.facts:
        is_name = len(fact) == 3 and fact[2] in names and fact[0].endswith(_NAMES)
        if is_name and (meant := bound(literal.atom, {fact[2]: fact[1]})) in state.facts:
            raise InputError(
                f'{where} has {as_condition(literal)}, but "{fact[2]}" is the {fact[0]} of the '
                f'record "{fact[1]}". Did you mean not {as_call(meant)}?'
            )


def _slip(where: str, literal: Literal, name: str, close: str) -> InputError:
    return InputError(
        f'{where} has {as_condition(literal)}, but no observation or effect names "{name}". '
        f'Did you mean "{close}"? If not, list {as_call(literal.atom)} in facts.'
    )
