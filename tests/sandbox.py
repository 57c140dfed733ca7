"""A world of facts on a virtual clock, whose tools follow their rules unless told otherwise."""

import re
from inspect import Parameter, Signature
from itertools import count

import foreplan as fp


class Crash(BaseException):
    """The end of a process, as far as a run can tell."""


class Clock:
    def __init__(self):
        self.now = 1000.0

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class World:
    def __init__(self, *facts):
        self.facts, self.clock = set(facts), Clock()
        self.tools, self.calls, self.asked = {}, [], []
        self.errors = {}
        """What a tool raises, by its name or by the whole call."""
        self.idle = set()
        """The tools or calls that return, and do nothing."""
        self.delays = {}
        """Seconds before a tool's effect shows. With a delay, it comes even after an error."""
        self._coming = []

    def tool(self, heading, *, really=None, **options):
        """Add or replace a tool such as `"water(bed)"`. It acts by `really`, then its rules."""
        name, *parameters = re.findall(r"\w+", heading)
        truth = options | (really or {})

        def function(**arguments):
            def ground(part):
                facts = truth.get(part, ())
                return {re.sub(r"\?(\w+)", lambda m: arguments[m[1]], fact) for fact in facts}

            values = ", ".join(arguments[parameter] for parameter in parameters)
            self.calls.append(call := f"{name}({values})" if parameters else name)
            error = self.errors.get(call) or self.errors.get(name)
            is_possible = not (really or {}).get("requires") or ground("requires") <= self.facts
            is_idle = call in self.idle or name in self.idle or (error and name not in self.delays)
            if is_possible and not is_idle:
                at = self.clock.now + self.delays.get(name, 0)
                self._coming.append((at, ground("removes"), ground("adds")))
                self.observe()
            if error:
                raise error

        function.__signature__ = Signature(
            [Parameter(word, Parameter.KEYWORD_ONLY, annotation=str) for word in parameters]
        )
        self.tools[name] = fp.tool(function, name=name, **options)

    def observe(self):
        for _, removed, added in [e for e in self._coming if e[0] <= self.clock.now]:
            self.facts.difference_update(removed)
            self.facts.update(added)
        self._coming = [effect for effect in self._coming if effect[0] > self.clock.now]
        return set(self.facts)

    def agent(self, *more, answer=None, **settings):
        """`answer` is given to every request, or is a function of the request."""

        def approve(request):
            self.asked.append(request)
            return answer(request) if callable(answer) else answer

        settings = {"observe": self.observe, "approve": approve, "clock": self.clock} | settings
        return fp.Agent([*self.tools.values(), *more], **settings)

    @property
    def questions(self):
        return [(request.kind, request.subject) for request in self.asked]


def machines(size):
    """The tools, facts and goal for launching and starting so many new machines."""
    facts, numbers = set(), count()

    @fp.tool(adds=["machine(?result)", "name(?result, ?name)"])
    def launch(name: str) -> str:
        facts.update([("machine", made := f"i{next(numbers)}"), ("name", made, name)])
        return made

    @fp.tool(requires=["machine(?machine)"], adds=["running(?machine)"], idempotent=True)
    def start(machine: str):
        facts.add(("running", machine))

    goal = [fact for n in range(size) for fact in (f"name(?m{n}, web{n})", f"running(?m{n})")]
    return [launch, start], facts, goal
