"""The baselines with no search: chain of thought, self-consistency, pass@k and least-to-most."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from foreplan.core.answer import Answer, Step
from foreplan.core.model import Generate
from foreplan.core.result import Result
from foreplan.lm.sampling import read_replies
from foreplan.methods.guided import MAX_DEPTH
from foreplan.methods.options import Options
from foreplan.methods.run import Run
from foreplan.tasks.planning.whole_plans import plan_request, read_plan
from foreplan.tasks.questions.question import NEXT_PROBLEM, sentences, without_thinking
from foreplan.tasks.questions.subquestions import Dialogue, State

if TYPE_CHECKING:
    from foreplan.methods.ask import Asking

_CHAIN_TOKENS = 512
_GREEDY = (0.0, 1)

Chain = tuple[str, list[Step]]


def _sampled(options: Options) -> tuple[float, int]:
    """A limit on calls leaves fewer samples, not none."""
    samples = options.get("samples", 10)
    return options.get("temperature", 0.8), max(min(samples, options.get("max_calls", samples)), 1)


def answer_once(asking: "Asking") -> Answer:
    return _vote(asking, _chains(asking, *_GREEDY))


def answer_by_vote(asking: "Asking") -> Answer:
    return _vote(asking, _chains(asking, *_sampled(asking.call.options)))


def least_to_most(asking: "Asking") -> Answer:
    return _vote(asking, _decomposed(asking, *_GREEDY))


def least_to_most_by_vote(asking: "Asking") -> Answer:
    return _vote(asking, _decomposed(asking, *_sampled(asking.call.options)))


def _chains(asking: "Asking", temperature: float, n: int) -> list[Chain | None]:
    call, question = asking

    def read(reply: str) -> Chain | None:
        steps = [Step("", sentence) for sentence in sentences(without_thinking(reply))]
        return None if (answer := question.read(reply)) is None else (answer, steps)

    request = Generate(question.chain_prompt(), (NEXT_PROBLEM,), _CHAIN_TOKENS, temperature, n)
    return read_replies(call.model, [request], read)[0]


def _decomposed(asking: "Asking", temperature: float, n: int) -> list[Chain | None]:
    """List the sub-questions first, then answer them in turn. All chains advance together."""
    call, question = asking
    dialogue = Dialogue(question)
    most = max(call.options.get("max_depth", question.defaults.max_depth), 1)
    request = dialogue.splitting(temperature, n, most)
    (lists,) = read_replies(call.model, [request], dialogue.read_questions)
    going: list[tuple[list[str], State]] = [([*q[:-1][: most - 1], q[-1]], ()) for q in lists if q]
    done: list[Chain | None] = []
    while going:
        requests = [dialogue.answering(s, asked[len(s)], temperature, 1) for asked, s in going]
        advanced = []
        for (asked, state), reply in zip(going, call.model.answer(requests), strict=True):
            step = dialogue.read_answer(asked[len(state)], reply.texts[0])
            if step is None or any(reply.cut_off):
                call.model.unusable(reply, 0)
            elif len(state) + 1 < len(asked):
                advanced.append((asked, (*state, step)))
            else:
                done.append((step.value, [Step(one.question, one.text) for one in (*state, step)]))
        going = advanced
    return done + [None] * (n - len(done))


def _vote(asking: "Asking", chains: Sequence[Chain | None]) -> Answer:
    """An unreadable chain takes its share from the others, and gives it to none."""
    call, question = asking
    counts = Counter(chain[0] for chain in chains if chain).most_common()
    winner = next((chain for chain in chains if chain and chain[0] == counts[0][0]), None)
    if call.recorder:
        from foreplan.methods.recordings import lay_out_chains

        lay_out_chains(call.recorder, chains, chains.index(winner) if winner else None)
    if winner is None:
        return Answer("unreadable", reason="no reply ended in an answer that could be read")
    answer, steps = winner
    votes = {one: count / len(chains) for one, count in counts}
    return Answer("answered", answer, "", steps, votes, question.claims(steps))


def plan_once(run: Run) -> Result:
    return _replayed(run, _plans(run, *_GREEDY)[:1], "written by chain of thought")


def plan_by_vote(run: Run) -> Result:
    return _replayed(run, _plans(run, *_sampled(run.options))[:1], "the commonest sampled plan")


def plan_until_valid(run: Run) -> Result:
    return _replayed(
        run, _plans(run, *_sampled(run.options)), "a sampled plan that the rules accept"
    )


def _plans(run: Run, temperature: float, n: int) -> list[list[Any]]:
    """The distinct plans that can be read, commonest first."""
    world, wording = run.subject.world, run.subject.wording
    request = plan_request(world, wording, run.options.get("max_depth", MAX_DEPTH), temperature, n)
    (plans,) = read_replies(run.model, [request], partial(read_plan, world, wording))
    by_text = [(tuple(map(wording.step, plan)), plan) for plan in plans if plan is not None]
    return [dict(by_text)[text] for text, _ in Counter(text for text, _ in by_text).most_common()]


def _replayed(run: Run, plans: list[list[Any]], how: str) -> Result:
    if not plans:
        return Result("not_found", "no reply could be read as a plan", details={"unreadable": True})
    results = [run.subject.replay(plan, f"{how}; not proved the cheapest") for plan in plans]
    limit = run.options.get("max_depth", MAX_DEPTH)
    too_long = Result("budget", f"the model's plan is past the depth limit of {limit}")
    results = [too_long if len(one.plan) > limit else one for one in results]
    best = next((place for place, result in enumerate(results) if result), 0)
    if run.recorder:
        run.recorder.lay_out(run.subject.world, plans, best)
    return results[best]
