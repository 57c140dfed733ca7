"""An agent's tools, as a planning domain."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foreplan.agent.normal_form import NormalForm
from foreplan.agent.tools.parameters import name_of
from foreplan.agent.tools.tool import Tool
from foreplan.agent.vocabulary import Vocabulary
from foreplan.core.errors import InputError, unknown
from foreplan.domain.rules import ANY, Domain
from foreplan.domain.secrets import has_secret, holds_secret, masked
from foreplan.domain.syntax import read_literal
from foreplan.domain.terms import UNSPECIFIED, Atom, Secret, is_variable


class Toolbox:
    def __init__(self, tools: Sequence[Tool], facts: Iterable[str]) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f'two tools are named "{tool.name}".')
        self.actions = {name: tool.action for name, tool in self.tools.items()}
        self.undeclared = [action for action in self.actions.values() if not action.has_rules]
        self.patterns = [read_literal(fact).atom for fact in facts]
        """Facts that no rule or observation need name."""
        self.types = {p.type: p for tool in tools for p in tool.parameters.values()}
        """A parameter of each type."""
        choices = [name for parameter in self.types.values() for name in parameter.choices]
        normal_form = NormalForm(tools, public={atom[0] for atom in self.patterns})
        self.vocabulary = Vocabulary(self.actions.values(), self.patterns, choices, normal_form)
        rules = [action.literals for action in self.actions.values()]
        self.constants = {t for rule in rules for a, _ in rule for t in a[1:] if not is_variable(t)}
        self.suppliable = {a[0] for tool in tools for a, holds in tool.action.effect if holds}
        """The predicates that some tool adds."""
        self.domain = Domain(
            "tools",
            self.actions,
            types={kind: frozenset([kind, *ANY]) for (kind,) in [ANY, *self.types]},
            mentioned={name: (ANY,) * len(terms) for name, *terms in self.patterns},
        )


class Inputs:
    """The `arguments` of one run: a value for each parameter of that name, or for `tool.name`."""

    def __init__(self, toolbox: Toolbox, arguments: Mapping[str, Any]) -> None:
        if not isinstance(arguments, Mapping):
            raise InputError('arguments is a dict such as {"reason": "too big"}.')
        self.values: dict[str, dict[str, Any]] = {}
        """For each tool, the values that it is given."""
        self.objects: dict[str, dict[str, str]] = {}
        """The same, as plans and the journal name them."""
        if not arguments:
            return
        takers: dict[str, list[tuple[Tool, str]]] = {}
        for tool in toolbox.tools.values():
            for name in (*tool.parameters, *tool.optional):
                takers.setdefault(name, []).append((tool, name))
                takers[f"{tool.name}.{name}"] = [(tool, name)]
        # A tool's own value comes last, and so wins.
        for key in sorted(arguments, key=lambda key: "." in str(key)):
            if key not in takers:
                raise unknown("argument", str(key), [name for name in takers if "." not in name])
            for tool, name in takers[key]:
                self._give(tool, name, arguments[key])

    @property
    def secrets(self) -> list[Secret]:
        names = (name for some in self.objects.values() for name in some.values())
        return [name for name in names if isinstance(name, Secret)]

    def _give(self, tool: Tool, name: str, value: Any) -> None:
        try:
            tool.argument(name, value)
        except ValueError as error:
            raise InputError(f'{error}. To set it for one tool, write "tool.{name}".') from None
        text = UNSPECIFIED if value is None else name_of(value)
        parameter = tool.parameters.get(name) or tool.optional[name]
        facts = [masked((*atom[:-1], text)) for atom in _set_by(tool, name)]
        if parameter.is_secret or any(map(has_secret, facts)) or holds_secret(text):
            text = Secret(text)
        elif value is not None and name in tool.parameters:
            text = parameter.canonical(text)
        self.values.setdefault(tool.name, {})[name] = value
        self.objects.setdefault(tool.name, {})[name] = text


def _set_by(tool: Tool, parameter: str) -> list[Atom]:
    """The facts of the tool's rule whose last term is that parameter."""
    return [atom for atom, _ in tool.action.literals if atom[-1] == f"?{parameter}"]
