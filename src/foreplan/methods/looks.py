"""How states and actions are shown to people."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from foreplan.core.recording import Node, Scene
from foreplan.core.world import NoState, Prediction, World
from foreplan.domain.rules import decimal, written
from foreplan.tasks.planning.turns import Episode, Turn
from foreplan.tasks.questions.question import Reasoning
from foreplan.worlds.own import optional_part, picture_of
from foreplan.worlds.rules import RulesWorld


class Looks(ABC):
    @abstractmethod
    def state(self, state: Any) -> Node: ...

    @abstractmethod
    def action(self, action: Any) -> str: ...

    def scene(self, nodes: list[Node]) -> Scene:
        """What all these nodes share. It may be taken out of them."""
        return {}


class FactLooks(Looks):
    def __init__(self, world: RulesWorld) -> None:
        self.world = world
        self._numbers: dict[tuple[str, ...], int] = {}
        self._names: dict[int, str] = {}

    def state(self, state: int) -> Node:
        numbers, values = self._numbers, self.world.numbers(state).items()
        atoms = [*self.world.atoms(state), *[("=", written(f), decimal(v)) for f, v in values]]
        return {"facts": [numbers.setdefault(atom, len(numbers)) for atom in atoms]}

    def action(self, action: int) -> str:
        if action not in self._names:
            # A world of hypotheses numbers its operators' names, and knows the tools' own.
            self._names[action] = written(getattr(self.world, "call", self.world.task.step)(action))
        return self._names[action]

    def scene(self, nodes: list[Node]) -> Scene:
        problem = self.world.task.problem
        changing, predicates = {*problem.domain.fluents, "="}, problem.domain.predicates.keys()
        always = {number for atom, number in self._numbers.items() if atom[0] not in changing}
        for node in nodes:
            always.intersection_update(node["facts"])
        for node in nodes if always else ():
            node["facts"] = [fact for fact in node["facts"] if fact not in always]
        facts = list(map(written, self._numbers))
        # No state lists an equality, so a page could not tell whether it holds.
        equalities = [one for one in problem.goal if one.atom[0] == "=" and len(one.atom) == 3]
        return {
            "goal": [str(one) for one in problem.goal if one not in equalities],
            "goal_formulas": list(map(str, (*equalities, *problem.goal_formulas))),
            "facts": facts,
            "always": [facts[number] for number in sorted(always)],
            "blocks": {"on", "clear"} <= predicates and bool({"ontable", "on-table"} & predicates),
        }


class OwnLooks(Looks):
    def __init__(self, problem: Any) -> None:
        self.problem = problem

    def state(self, state: Any) -> Node:
        if (rows := picture_of(self.problem, state)) is not None:
            return {"picture": rows}
        return {"text": str(getattr(self.problem, "describe", str)(state))}

    def action(self, action: Any) -> str:
        return str(action)

    def scene(self, nodes: list[Node]) -> Scene:
        legend = optional_part(self.problem, "legend") or {}
        marks = legend.items() if isinstance(legend, Mapping) else ()
        return {"legend": {str(mark): str(word) for mark, word in marks}}


class TurnLooks(Looks):
    """A world of episodes looks like the world that they are played in."""

    def __init__(self, inner: Looks) -> None:
        self.inner = inner

    def state(self, state: Episode) -> Node:
        return self.inner.state(state.state)

    def action(self, action: tuple[Turn, float]) -> str:
        turn, _ = action
        if turn.action is None:
            return f"not possible: {turn.step}"
        return self.inner.action(turn.action)

    def scene(self, nodes: list[Node]) -> Scene:
        return self.inner.scene(nodes)


class ReasoningLooks(Looks):
    def __init__(self, world: Reasoning) -> None:
        self.world = world

    def state(self, state: Any) -> Node:
        node: Node = {"text": self.world.said(state)[1]} if state else {}
        return node | {"answer": self.world.answer(state)} if self.world.is_goal(state) else node

    def action(self, action: Any) -> str:
        """A sub-question, or a move that applies a fact."""
        return str(getattr(action, "fact", action))


class Written(World[Node, tuple[str, Node]], Looks):
    """Steps that a model wrote out with no search. Each brings its own name and state."""

    def start(self) -> Node:
        return {}

    def actions(self, state: Node) -> list[tuple[str, Node]]:
        return []

    def predict(self, state: Node, action: tuple[str, Node]) -> Prediction | NoState:
        return Prediction(action[1], layer="model") if action[1] else NoState.UNKNOWN

    def is_goal(self, state: Node) -> bool:
        return "answer" in state

    def state(self, state: Node) -> Node:
        return state.copy()

    def action(self, action: tuple[str, Node]) -> str:
        return action[0]
