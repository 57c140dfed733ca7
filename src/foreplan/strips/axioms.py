"""Ground axioms: the rules of each derived fact that some condition reads."""

from collections.abc import Iterable, Sequence

from foreplan.domain.axioms import dependencies, strata
from foreplan.domain.rules import Axiom, RuleProblem
from foreplan.domain.terms import Atom
from foreplan.strips.expand import Expander, Needs
from foreplan.strips.normal import Node, normal


class GroundAxioms:
    """Works backwards from the `needed` literals, so that no other derived fact costs anything."""

    def __init__(
        self, problem: RuleProblem, facts: Sequence[Atom], expander: Expander, needed: Iterable[int]
    ) -> None:
        self._problem, self._facts, self._expander = problem, facts, expander
        self._lifted: dict[str, list[tuple[Axiom, Node]]] = {}
        for axiom in problem.domain.axioms:
            self._lifted.setdefault(axiom.name, []).append((axiom, normal(axiom.body)))
        self.bodies: dict[int, list[Needs]] = {}
        """For each derived fact's literal, the lists of literals that each make it hold."""
        self._denials: dict[int, Needs | None] = {}
        self._ground(needed)
        levels = strata(problem.domain.axioms)
        self.strata: list[list[int]] = [[] for _ in range(max(levels.values()) + 1)]
        for literal in self.bodies:
            self.strata[levels[facts[literal >> 1][0]]].append(literal)
        self._index()

    @property
    def rules(self) -> list[tuple[Needs, list[int]]]:
        """The axioms, and for the heuristics a rule for each absence that is needed.

        Such a rule needs no more than the absence implies, so no bound that uses it is too high.
        """
        rules = [(body, [head]) for head, bodies in self.bodies.items() for body in bodies]
        denials = self._denials.items()
        return rules + [(needs, [absence]) for absence, needs in denials if needs is not None]

    def has_rules(self, literal: int) -> bool:
        """Whether `rules` has all that can bring about this derived fact or absence."""
        return literal < 2 or literal in (self._denials if literal & 1 else self.bodies)

    def derive(self, holding: Iterable[int]) -> list[int]:
        """The derived facts that follow from the facts and comparisons that hold."""
        true, lacking = set(holding), self._lacking.copy()
        waiting = [*true, *[absence for absence in self._absences if absence - 1 not in true], -1]
        for stratum in self.strata:
            while waiting:
                for rule in self._users.get(waiting.pop(), ()):
                    lacking[rule] -= 1
                    if not lacking[rule] and (head := self._heads[rule]) not in true:
                        true.add(head)
                        waiting.append(head)
            waiting = [literal + 1 for literal in stratum if literal not in true]
        return [literal for literal in self.bodies if literal in true]

    def _ground(self, needed: Iterable[int]) -> None:
        ways, below = self._expander.ways, dependencies(self._problem.domain.axioms)
        seen = dict.fromkeys(needed)
        waiting = list(seen)
        while waiting:
            literal, lists = waiting.pop(), list[Needs]()
            if literal in ways:
                lists += ways[literal]
            elif literal > 1 and (name := self._facts[literal >> 1][0]) in self._lifted:
                if (head := literal & ~1) not in self.bodies:
                    self.bodies[head] = self._bodies_of(self._facts[literal >> 1])
                    lists += self.bodies[head]
                if literal & 1:
                    # Negating a circle of rules would make each absence wait for the next.
                    circular = name in below[name]
                    needs = () if circular else self._expander.none_of(self.bodies[head])
                    self._denials[literal] = needs
                    lists.append(needs or ())
            new = {need: None for needs in lists for need in needs if need not in seen}
            seen |= new
            waiting += new

    def _bodies_of(self, fact: Atom) -> list[Needs]:
        objects, bodies = self._problem.objects, []
        for axiom, node in self._lifted[fact[0]]:
            pairs = list(zip(axiom.parameters, fact[1:], strict=True))
            if not any(objects[value].isdisjoint(kind) for (_, kind), value in pairs):
                binding = {name: value for (name, _), value in pairs}
                bodies.append(self._expander.body(fact[0], node, binding))
        return [body for body in bodies if body is not None]

    def _index(self) -> None:
        """File the axioms and their choices under what they need. A rule with no need has -1."""
        ways = self._expander.ways
        self._heads: list[int] = []
        self._lacking: list[int] = []
        self._users: dict[int, list[int]] = {}
        waiting = list(self.bodies)
        while waiting:
            head = waiting.pop()
            for body in ways[head] if head in ways else self.bodies[head]:
                for need in body or (-1,):
                    if need in ways and need not in self._users:
                        waiting.append(need)
                    self._users.setdefault(need, []).append(len(self._heads))
                self._heads.append(head)
                self._lacking.append(len(body) or 1)
        self._absences = [n for n in self._users if n > 0 and n & 1 and n - 1 not in self.bodies]
