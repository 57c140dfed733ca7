"""AMLGym's traces: `(:trajectory (:state FACT...) (:action CALL) (:state FACT...) ...)`."""

from foreplan.core.errors import InputError
from foreplan.core.files import Source
from foreplan.learning.facts import State
from foreplan.learning.learner import Learner
from foreplan.strips.rules import Atom
from foreplan.strips.sexpr import Form, parse


def read_trajectories(source: Source, learner: Learner) -> None:
    top = parse(source)
    for item in range(len(top)):
        trace = top.form(item, '"(:trajectory"')
        if trace.head != ":trajectory":
            raise trace.error('expected a trace, which begins "(:trajectory".')
        before = _state(trace, 1, learner)
        for at in range(2, len(trace), 2):
            action = _part(trace, at, ":action")
            action.end(2)
            call, after = _atom(action, 1), _state(trace, at + 1, learner)
            try:
                learner.observe(before, call, after)
            except InputError as error:
                raise action.error(str(error), 1) from None
            before = after


def _part(trace: Form, item: int, head: str) -> Form:
    if (form := trace.form(item, f'"({head}"')).head != head:
        raise form.error(f'expected "({head}" here: states and actions take turns.')
    return form


def _atom(form: Form, item: int) -> Atom:
    inner = form.form(item, "a name and its arguments")
    return tuple(inner.word(at, 'a name or a ")"') for at in range(len(inner) or 1))


def _state(trace: Form, item: int, learner: Learner) -> State:
    form = _part(trace, item, ":state")
    try:
        if set(map(type, form[1:])) <= {Form}:
            return learner.vocabulary.state(frozenset(map(tuple, form[1:])))  # type: ignore[arg-type]
    except (InputError, TypeError):  # A nested form cannot be hashed.
        pass
    # Fact by fact is slower, and can say which one is at fault.
    state: State = frozenset()
    for at in range(1, len(form)):
        atom = _atom(form, at)
        try:
            state |= learner.vocabulary.state([atom])
        except InputError as error:
            raise form.error(str(error), at) from None
    return state
