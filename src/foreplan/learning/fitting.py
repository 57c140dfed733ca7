"""A domain learned with no signature, made to fit problem files that exist already."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations

from foreplan.domain.rules import ANY, LEARNED, Domain, Type
from foreplan.domain.terms import Atom
from foreplan.learning.learner import Learner
from foreplan.strips.formulas import typed_list
from foreplan.strips.sexpr import Form, parse
from foreplan.system.files import FilePath, read_source

Group = frozenset[str]
"""The types that one parameter has been seen to take."""


@dataclass
class Usage:
    """What some problem files expect of their domain."""

    name: str = LEARNED
    objects: dict[str, set[str]] = field(default_factory=dict)
    facts: list[Atom] = field(default_factory=list)
    functions: dict[str, tuple[Type, ...]] = field(default_factory=dict)


def read_usage(paths: Iterable[FilePath]) -> Usage:
    usage = Usage()
    for path in paths:
        define = parse(read_source(path)).form(0, "a PDDL problem")
        if (header := define.form(1, '"(problem NAME)"')).head != "problem":
            raise header.error('expected "(problem NAME)". A domain goes to --signature.')
        for section in (define.form(at, "a section") for at in range(2, len(define))):
            if section.head == ":domain":
                usage.name = section.word(1, "the domain's name")
            elif section.head == ":objects":
                for _, name, kind in typed_list(section, 1, None):
                    usage.objects.setdefault(name, set()).update(kind)
            elif section.head in (":init", ":goal"):
                _collect(section, usage)
            elif section.head == ":metric":
                usage.functions["total-cost"] = ()
    return usage


def _collect(form: Form, usage: Usage) -> None:
    if form.head in (":init", ":goal", "and", "not"):
        for at in range(1, len(form)):
            _collect(form.form(at, "a fact"), usage)
    elif form.head == "=" and len(form) > 1 and isinstance(term := form[1], Form):
        usage.functions[term.word(0, "a name")] = (ANY,) * (len(term) - 1)
    elif form and form.head != "=":
        usage.facts.append(tuple(form.word(at, "a name") for at in range(len(form))))


def fitted(learner: Learner, usage: Usage) -> Domain:
    """With the problems' name, predicates and types. A parameter takes the types seen in it."""
    domain = learner.domain()

    def group(objects: Iterable[str]) -> Group:
        kinds = [usage.objects.get(name.lower()) for name in objects]
        # What the problems name without declaring it is a constant, and its type is unknown.
        return frozenset().union(*filter(None, kinds)) or frozenset(ANY)

    mentioned = {name for fact in usage.facts for name in fact[1:]}
    constants = sorted(mentioned - usage.objects.keys())
    seen = {
        (name, place): frozenset(ANY) if set(constants) & set(objects) else group(objects)
        for name in domain.actions
        for place, objects in enumerate(zip(*learner.calls(name), strict=True))
    }
    leaves = {frozenset([kind]) for kinds in usage.objects.values() for kind in kinds}
    groups = _nested({one for one in (*seen.values(), *leaves) if "object" not in one})

    def type_of(kinds: Group) -> str:
        around = [one for one in groups if kinds <= one]
        return "-or-".join(sorted(frozenset.intersection(*around))) if around else "object"

    types = {"object": frozenset(ANY)}
    for one in groups:
        types[type_of(one)] = frozenset(ANY).union(type_of(g) for g in groups if one <= g)
    actions = {
        name: action._replace(
            parameters=tuple(
                (variable, (type_of(seen[name, place]),))
                for place, (variable, _) in enumerate(action.parameters)
            )
        )
        for name, action in domain.actions.items()
    }
    known = {name.lower() for name in (*domain.predicates, *domain.constants)}
    predicates = {f[0]: (ANY,) * (len(f) - 1) for f in usage.facts if f[0] not in known}
    names = [*domain.constants, *[name for name in constants if name not in known]]
    return replace(
        domain,
        name=usage.name,
        actions=actions,
        predicates={**domain.predicates, **predicates},
        functions=usage.functions,
        types=types,
        constants={name: types[type_of(group([name]))] for name in names},
    )


def _nested(groups: set[Group]) -> list[Group]:
    """Few planners read `either`, so groups that overlap are merged until they form a tree."""
    ordered = sorted(groups, key=sorted)
    for first, second in combinations(ordered, 2):
        if first & second and not (first <= second or second <= first):
            return _nested(groups - {first, second} | {first | second})
    return ordered
