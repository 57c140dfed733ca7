"""The reader of PDDL domains and problems."""

from collections.abc import Mapping
from dataclasses import replace

from foreplan.core.errors import did_you_mean
from foreplan.core.notices import notify
from foreplan.core.words import counted
from foreplan.domain.rules import (
    ANY,
    LEARNED,
    TOTAL_COST,
    TOTAL_TIME,
    Action,
    Axiom,
    Domain,
    Formula,
    Metric,
    Number,
    RuleProblem,
    Type,
    Variables,
    fluents_in,
    written,
)
from foreplan.domain.terms import Atom
from foreplan.strips.formulas import (
    Scope,
    Signatures,
    Types,
    number,
    possible,
    typed_list,
    unknown,
    unsupported,
    variables,
)
from foreplan.strips.sexpr import MAX_DEPTH, Form, parse
from foreplan.system.files import Source

# Requirements are not checked: real files leave them out, and declare ones that they never use.
# A feature is refused where it is used.
_SECTIONS = {
    "domain": ":requirements :types :constants :predicates :functions :derived :action".split(),
    "problem": ":requirements :domain :objects :init :goal :metric".split(),
}
_ACTION_PARTS = (":parameters", ":precondition", ":effect")


def read_domain(source: Source) -> Domain:
    name, _, sections = _definition(source, "domain")
    types = _types(sections[":types"])
    constants = _objects(sections[":constants"], types, {})
    predicates = _signatures(sections[":predicates"], types)
    functions = _signatures(sections[":functions"], types)
    declared = Domain(name, {}, predicates, functions, types, constants)
    if TOTAL_TIME[0] in functions:
        raise sections[":functions"][0].error('"total-time" is built in, and cannot be declared.')
    if sections[":derived"]:
        declared = replace(declared, axioms=_axioms(sections[":derived"], declared))
    actions: dict[str, Action] = {}
    for form in sections[":action"]:
        action = _action(form, declared)
        if actions.setdefault(action.name, action) is not action:
            raise form.error(f'action "{action.name}" is defined twice.', 1)
    return replace(declared, actions=actions)


def read_problem(source: Source, domain: Domain) -> RuleProblem:
    name, define, sections = _definition(source, "problem")
    untyped = domain.name == LEARNED and len(domain.types) == 1
    for form in sections[":objects"] if untyped else ():
        if any(kind != ANY for _, _, kind in typed_list(form, 1, None)):
            raise form.error(
                "these objects have types, but the domain was learned without any, so a plan could "
                "mix them up. Learn it again with --problem and this file, or with --signature."
            )
    for form in sections[":domain"]:
        form.end(2)
        if (wanted := form.word(1, "the domain's name")) != domain.name != LEARNED:
            raise form.error(
                f'this problem is for domain "{wanted}", but the domain is "{domain.name}".', 1
            )
    objects = _objects(sections[":objects"], domain.types, domain.constants)
    scope = _scope(domain, objects, " in :init")
    init, values = _init(sections[":init"], scope, domain)
    for section in (":init", ":goal"):
        if not sections[section]:
            raise define.error(f'the problem has no "({section}" section.')
    goal, *others = sections[":goal"]
    if others:
        raise others[0].error('a second ":goal". Join the goals with "(and ...)".')
    if len(goal) > 2 and not goal.form(2, "a section").head.startswith(":"):
        raise goal.error('":goal" takes one condition. Join these with "(and ...)".', 2)
    goal.end(2)
    literals, formulas = scope._replace(where=" in :goal").conditions(goal.form(1, "the goal"))
    metric = _metric(sections[":metric"], scope, values)
    uses_costs = bool(sections[":metric"])
    if uses_costs and not metric and _has_negative_cost(domain, values):
        metric = Metric(TOTAL_COST)  # A step may improve it, so it is judged as any other metric.
    return RuleProblem(
        name, domain, init, literals, objects, values, uses_costs, source.name,
        goal_formulas=formulas, metric=metric,
    )  # fmt: skip


def _definition(source: Source, kind: str) -> tuple[str, Form, dict[str, list[Form]]]:
    """The name, the `define` form and the sections of a file, which may come in any order."""
    top = parse(source)
    if not top:
        raise source.error(0, f"the file is empty: expected a PDDL {kind}.")
    define = top[0]
    if isinstance(define, str) or define.head != "define":
        raise top.error(f'expected a PDDL {kind}, which begins "(define ({kind} NAME)".', 0)
    if len(top) > 1:
        raise top.error('this stands after the end of "(define". Is there a ")" too many?', 1)
    header = define.form(1, f'"({kind} NAME)"')
    if header.head != kind:
        if header.head in _SECTIONS:
            raise header.error(
                f"expected a {kind}, but this is a {header.head}. Are the files swapped? "
                "The domain comes first."
            )
        raise header.error(f'expected "({kind} NAME)".')
    header.end(2)
    sections: dict[str, list[Form]] = {section: [] for section in _SECTIONS[kind]}
    for item in range(2, len(define)):
        form = define.form(item, "a section")
        if form.head not in sections:
            raise unknown(form, "section", iter(sections), f" in a {kind}")
        sections[form.head].append(form)
    for form in sections[":requirements"]:
        for item in range(1, len(form)):
            form.word(item, 'a requirement or a ")"')
    return header.word(1, f"the {kind}'s name"), define, sections


def _types(forms: list[Form]) -> Types:
    parents: dict[str, list[str]] = {"object": []}
    for form in forms:
        for _, name, kind in typed_list(form, 1, None):
            parents.setdefault(name, []).extend(kind)
            for parent in kind:
                parents.setdefault(parent, [])
    types = {}
    for name in parents:
        seen, waiting = {"object"}, [name]
        while waiting:
            if (current := waiting.pop()) not in seen:
                seen.add(current)
                waiting += parents[current]
        if len(seen) > MAX_DEPTH:
            raise forms[0].error(f'type "{name}" is past the limit of {MAX_DEPTH} supertypes.')
        types[name] = frozenset(seen)
    return types


def _objects(forms: list[Form], types: Types, constants: Types) -> Types:
    objects = dict(constants)
    for form in forms:
        for item, name, kind in typed_list(form, 1, types):
            if name.startswith("?"):
                raise form.error(f'expected an object, not the variable "{name}".', item)
            objects[name] = objects.get(name, frozenset()).union(*[types[one] for one in kind])
    return objects


def _signatures(forms: list[Form], types: Types) -> Signatures:
    signatures: dict[str, tuple[Type, ...]] = {}
    for form in forms:
        for item in range(1, len(form)):
            if form.head == ":functions" and isinstance(word := form[item], str):
                if word not in ("-", "number", "-number"):
                    raise unsupported(form, f'functions of type "{word}"')
                continue
            declaration = form.form(item, "a declaration")
            name = declaration.word(0, "a name")
            signature = tuple(kind for _, kind in variables(declaration, 1, types))
            if name in ("=", "and", "not") or name[0] in "?:":
                raise declaration.error(f'"{name}" cannot be declared.', 0)
            if signatures.setdefault(name, signature) != signature:
                raise declaration.error(f'"{name}" is declared twice, with other arguments.', 0)
    return signatures


def _action(form: Form, domain: Domain) -> Action:
    name = form.word(1, "the action's name")
    where = f' in action "{name}"'
    parts: dict[str, Form] = {}
    for item in range(2, len(form), 2):
        key = form.word(item, '":parameters", ":precondition", ":effect" or a ")"')
        if key not in _ACTION_PARTS:
            hint = did_you_mean(key, _ACTION_PARTS)
            raise form.error(f'unknown part "{key}"{where}.{hint}', item)
        if key in parts:
            raise form.error(f'a second "{key}"{where}.', item)
        parts[key] = form.form(item + 1, f'what "{key}" holds')
    parameters, scope = _parameters(parts.get(":parameters", Form()), 0, domain, where)
    precondition, formulas = scope.conditions(parts.get(":precondition", Form()))
    effect, assignments, conditional, cost = scope.effect(parts.get(":effect", Form()))
    has_rules = ":precondition" in parts or ":effect" in parts
    cost = cost or (1,) * (not has_rules)
    return Action(
        name, parameters, precondition, effect, cost, "", has_rules, formulas, conditional,
        assignments=assignments,
    )  # fmt: skip


def _scope(domain: Domain, terms: Types, where: str) -> Scope:
    predicates, functions = domain.predicates, domain.functions
    return Scope(predicates, functions, domain.types, terms, where, derived=domain.derived)


def _parameters(form: Form, start: int, domain: Domain, where: str) -> tuple[Variables, Scope]:
    parameters = variables(form, start, domain.types)
    if len(dict(parameters)) < len(parameters):
        raise form.error(f"two parameters have the same name{where}.")
    terms = {**domain.constants, **{v: possible(kind, domain.types) for v, kind in parameters}}
    return tuple(parameters), _scope(domain, terms, where)


def _axioms(forms: list[Form], domain: Domain) -> tuple[Axiom, ...]:
    from foreplan.domain.axioms import Unstratified, strata

    axioms = []
    for form in forms:
        head = form.form(1, "the derived predicate")
        if head.head not in domain.predicates:
            raise unknown(head, "predicate", iter(domain.predicates), " in :derived")
        where = f' in the rule for "{head.head}"'
        parameters, scope = _parameters(head, 1, domain, where)
        if len(parameters) != (arity := len(domain.predicates[head.head])):
            raise head.error(
                f'"{head.head}" takes {counted(arity, "argument")}, not {len(parameters)}.'
            )
        form.end(3)
        literals, formulas = scope.conditions(form.form(2, "a condition"))
        axioms.append(Axiom(head.head, parameters, Formula("and", (*literals, *formulas))))
    try:
        strata(axioms)
    except Unstratified as circle:
        raise forms[circle.place].error(str(circle)) from None
    return tuple(axioms)


def _metric(forms: list[Form], scope: Scope, values: Mapping[Atom, Number]) -> Metric | None:
    """None for the sum of the costs, or if there is no metric."""
    if not forms:
        return None
    form = forms[0]
    if forms[1:]:
        raise forms[1].error('a second ":metric". Join them with "(+ ...)".')
    if form[1:2] not in (["minimize"], ["maximize"]):
        raise form.error('expected "minimize" or "maximize" here.', 1)
    form.end(3)
    functions = {**scope.functions, TOTAL_TIME[0]: ()}
    expression = scope._replace(functions=functions, where=" in :metric").expression(form, 2)
    for fluent in fluents_in(expression):
        if fluent not in values and fluent not in (TOTAL_COST, TOTAL_TIME):
            raise form.error(f":init gives no value for {written(fluent)}, which the metric reads.")
    metric = Metric(expression, form[1] == "maximize")
    return None if metric == Metric(TOTAL_COST) else metric


def _has_negative_cost(domain: Domain, values: Mapping[Atom, Number]) -> bool:
    terms = [term for action in domain.actions.values() for term in action.cost]
    functions = {term[0] for term in terms if isinstance(term, tuple)}
    return any(value < 0 and fluent[0] in functions for fluent, value in values.items())


def _init(
    forms: list[Form], scope: Scope, domain: Domain
) -> tuple[tuple[Atom, ...], Mapping[Atom, Number]]:
    facts: dict[Atom, bool] = {}
    values: dict[Atom, Number] = {}
    for section in forms:
        for item in range(1, len(section)):
            form = section.form(item, "a fact")
            if form.head == "=" and len(form) == 3 and _is_fluent(form[1], domain):
                if _is_left_over(form[1], domain):
                    notify(f'{form.source.name}: "{form[1][0]}" is no function of the domain.')
                    continue
                atom = scope.fluent(form, 1)
                if values.setdefault(atom, value := number(form, 2)) != value:
                    raise form.error(f"{written(atom)} is given two different values.")
            elif form.head == "and":
                raise form.error('":init" lists its facts with no "(and".')
            else:
                atom, holds = scope.basic_literal(form)
                if facts.setdefault(atom, holds) != holds:
                    raise form.error(f"{written(atom)} is said to be both true and false.")
    if values.get(TOTAL_COST) == 0:
        del values[TOTAL_COST]  # That is the default.
    return tuple(atom for atom, holds in facts.items() if holds), values


def _is_fluent(term: Form | str, domain: Domain) -> bool:
    return isinstance(term, Form) or domain.functions.get(term) == ()


def _is_left_over(term: Form | str, domain: Domain) -> bool:
    """Real problems give values to functions that their domain has dropped, and no rule reads."""
    if not isinstance(term, Form) or not domain.is_numeric:
        return False
    known = [*domain.functions, TOTAL_COST[0]]
    return bool(term.head) and term.head not in known and not did_you_mean(term.head, known)
