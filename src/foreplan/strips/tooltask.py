"""The reader of JSON tool tasks."""

import math
from fractions import Fraction
from typing import Annotated

import msgspec

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted, printable
from foreplan.domain.rules import ANY, Action, Domain, Literal, RuleProblem, Type
from foreplan.domain.syntax import read_pattern
from foreplan.domain.terms import Atom, Variable, is_variable
from foreplan.system.files import Source
from foreplan.system.jsonfile import Path, error_at, read_json

Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Tool(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key would change the plan, so none is passed over."""

    name: str
    pre: tuple[Name, ...] | msgspec.UnsetType = msgspec.UNSET
    add: tuple[Name, ...] | msgspec.UnsetType = msgspec.UNSET
    delete: tuple[Name, ...] | msgspec.UnsetType = msgspec.field(default=msgspec.UNSET, name="del")
    cost: float = 1.0
    parameters: tuple[Name, ...] = ()
    description: str | None = None

    @property
    def has_rules(self) -> bool:
        return not (self.pre is self.add is self.delete is msgspec.UNSET)


class _Task(msgspec.Struct):
    """Other keys are labels."""

    init: tuple[Name, ...]
    goal: tuple[Name, ...]
    actions: tuple[_Tool, ...]
    id: object = "task"


class _Vocabulary(msgspec.Struct):
    objects: dict[Name, tuple[Name, ...]] = {}
    facts: tuple[Name, ...] = ()


def read_tool_task(source: Source) -> RuleProblem:
    """Facts are plain names, unless some tool has parameters. Letter case matters."""
    task = read_json(source, _Task)
    structured = any(tool.parameters for tool in task.actions)
    facts = _Structured(source) if structured else _Plain()
    if not structured and not all(tool.has_rules for tool in task.actions):
        facts.mentioned = dict.fromkeys(read_json(source, _Vocabulary).facts, ())
    actions: dict[str, Action] = {}
    for index, tool in enumerate(task.actions):
        if complaint := _complaint(tool, actions):
            raise error_at(source, ["actions", index, complaint[0]], complaint[1])
        parameters = facts.parameters(tool.parameters)
        pre, add, delete = (
            facts.read(texts or (), ["actions", index, key], parameters)
            for key, texts in (("pre", tool.pre), ("add", tool.add), ("del", tool.delete))
        )
        effect = (*map(Literal, add), *[Literal(atom, False) for atom in delete])
        # By way of its text, 0.1 is a tenth and not the nearest binary fraction.
        cost = int(tool.cost) if tool.cost.is_integer() else Fraction(repr(tool.cost))
        actions[tool.name] = Action(
            tool.name, parameters, tuple(map(Literal, pre)), effect, (cost,),
            tool.description or "", tool.has_rules,
        )  # fmt: skip
    init = tuple(dict.fromkeys(facts.read(task.init, ["init"])))
    goal = tuple(map(Literal, facts.read(task.goal, ["goal"])))
    domain = Domain(
        "tools", actions, types=facts.types, mentioned=facts.mentioned, verbatim=not structured
    )
    return RuleProblem(str(task.id), domain, init, goal, facts.objects, source=source.name)


class _Plain:
    def __init__(self) -> None:
        self.types = {"object": frozenset(ANY)}
        self.objects: dict[str, frozenset[str]] = {}
        self.mentioned: dict[str, tuple[Type, ...]] = {}

    def parameters(self, names: tuple[str, ...]) -> tuple[tuple[str, Type], ...]:
        return ()

    def read(
        self, texts: tuple[str, ...], path: Path, parameters: tuple[tuple[str, Type], ...] = ()
    ) -> list[Atom]:
        return [(text,) for text in texts]


class _Structured(_Plain):
    """Facts such as `tested(?service)`. A parameter that is named after a kind takes that kind."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source, self._arities = source, dict[str, int]()
        vocabulary = read_json(source, _Vocabulary)
        self._lists_objects = bool(vocabulary.objects)
        for kind, names in vocabulary.objects.items():
            self.types[kind] = frozenset([kind, *ANY])
            for name in names:
                if not _is_word(name):
                    raise error_at(source, ["objects", kind], f"{name!r} cannot name an object.")
                self.objects[name] = self.objects.get(name, frozenset()) | self.types[kind]
        for index, text in enumerate(vocabulary.facts):
            name, *terms = self._atom(text, ["facts", index])
            self.mentioned[name] = tuple(kind for _, kind in self.parameters(tuple(terms)))

    def parameters(self, names: tuple[str, ...]) -> tuple[tuple[str, Type], ...]:
        bare = [name.removeprefix("?") for name in names]
        return tuple(
            (Variable(f"?{name}"), (name,) if name in self.types else ANY) for name in bare
        )

    def read(
        self, texts: tuple[str, ...], path: Path, parameters: tuple[tuple[str, Type], ...] = ()
    ) -> list[Atom]:
        atoms = [self._atom(text, [*path, index]) for index, text in enumerate(texts)]
        variables = dict(parameters)
        for index, atom in enumerate(atoms):
            for term in atom[1:]:
                if is_variable(term) and term not in variables:
                    message = f'"{term}" is not a parameter here.{did_you_mean(term, variables)}'
                elif f"?{term}" in variables:
                    message = f'write the parameter "{term}" as "?{term}".'
                elif self._lists_objects and path[0] != "actions" and term not in self.objects:
                    hint = did_you_mean(term, self.objects)
                    message = f'"{term}" is not listed under "objects".{hint}'
                elif term in variables or _is_word(term):
                    self.objects.update(
                        {} if term in variables or term in self.objects else {term: frozenset(ANY)}
                    )
                    continue
                else:
                    message = f"{term!r} cannot name an object."
                raise error_at(self._source, [*path, index], message)
        return atoms

    def _atom(self, text: str, path: Path) -> Atom:
        try:
            atom = read_pattern(text)
        except InputError as error:
            raise error_at(self._source, path, str(error)) from None
        if (arity := self._arities.setdefault(atom[0], len(atom) - 1)) != len(atom) - 1:
            elsewhere = f'"{atom[0]}" has {counted(arity, "argument")} elsewhere'
            raise error_at(self._source, path, f"{elsewhere}, not {len(atom) - 1}.")
        return atom


def _complaint(tool: _Tool, earlier: dict[str, Action]) -> tuple[str, str] | None:
    """The key at fault, and what is wrong with it."""
    name, names = tool.name, [one.removeprefix("?") for one in tool.parameters]
    # A name has to survive being written as a line of a plan and read again.
    if not name or name != name.strip() or ";" in name or not _shows_as_it_is(name):
        return "name", (
            f"{name!r} cannot name a tool: a name is printable text "
            'with no ";" and no space at its ends.'
        )
    if names and not _is_word(name):
        return "name", f"{name!r} has parameters, so its name must be one word."
    if len(set(names)) < len(names) or not all(map(_is_word, names)):
        return "parameters", f'the parameters of "{name}" must be different words.'
    if name in earlier:
        return "name", f'two tools are named "{name}".'
    if not 0 <= tool.cost < math.inf:
        return "cost", f'the cost of "{name}" must be 0 or more and finite, not {tool.cost:g}.'
    return None


def _shows_as_it_is(name: str) -> bool:
    return name.isprintable() or ("\n" not in name and printable(name) == name)


def _is_word(name: str) -> bool:
    return name.isprintable() and name[:1] not in "?" and set(name).isdisjoint(" ();")
