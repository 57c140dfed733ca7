"""Reasoning by applying facts, as RAP does for logic. A state is the proof so far."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from foreplan.core.model import Chat, Generate, Request, Score
from foreplan.core.world import Prediction, Rewards
from foreplan.lm.judging import majority, sibling_rewards, softmax, yes_or_no
from foreplan.lm.meter import Meter
from foreplan.lm.sampling import read_replies
from foreplan.system.resources import package_text
from foreplan.tasks.logic.question import LogicQuestion, example_puzzles, normal
from foreplan.tasks.questions.question import Reasoning, TreeSettings, sentences, without_thinking

FINISH = "Finish."
_SENTENCE_TOKENS = 48
_LABELS = {"next_fact": "Next:", "derive": "So:", "valid": "Valid?", "verdict": "The query is"}


class Move(NamedTuple):
    fact: str
    claim: str
    """What follows. In a state, the claim of `FINISH` is the verdict."""
    confidence: float = 1.0


State = tuple[Move, ...]


class Proofs(Reasoning):
    def __init__(self, question: LogicQuestion, model: Meter, settings: TreeSettings) -> None:
        self.question, self.model, self.settings = question, model, settings
        self._facts = {normal(fact): fact for fact in (*question.facts, FINISH)}
        self._follows: dict[tuple[str, str], Move | None] = {}

    def start(self) -> State:
        return (Move("", self.question.start),)

    def actions(self, state: State) -> list[Move]:
        """Sampled facts, commonest first. Of those that lead to one claim, only that one stays."""
        settings, claim = self.settings, state[-1].claim
        if len(state) >= settings.max_depth:
            return [Move(FINISH, "")]
        request = Generate(
            self._choosing(claim),
            ("\n",),
            _SENTENCE_TOKENS,
            settings.temperature,
            settings.proposals,
        )
        # A fact that the problem does not give is an unusable reply.
        (sampled,) = read_replies(
            self.model, [request], lambda t: self._facts.get(normal(_first(t) or ""))
        )
        facts = [fact for fact, _ in Counter(filter(None, sampled)).most_common()]
        self._derive(claim, [fact for fact in facts if fact != FINISH])
        known = {normal(move.claim) for move in state}
        moves: dict[str, Move] = {}
        for fact in facts:
            move = Move(FINISH, "") if fact == FINISH else self._follows[claim, fact]
            if move and normal(move.claim) not in known:
                moves.setdefault(normal(move.claim), move)
        return list(moves.values()) or [Move(FINISH, "")]

    def predict(self, state: State, action: Move) -> Prediction:
        if action.fact == FINISH:
            prompt = _prompt("verdict", _settling(state[-1].claim, self.question.query))
            true, false = softmax(
                self.model.answer([Score(prompt, (" true", " false"))])[0].logprobs
            )
            action = Move(FINISH, str(true > false), max(true, false))
        return Prediction((*state, action), action.confidence, "model")

    def is_goal(self, state: State) -> bool:
        return state[-1].fact == FINISH

    def before(self, state: State, actions: Sequence[Move]) -> Sequence[Rewards]:
        claim, query = state[-1].claim, self.question.query

        def verdicts() -> list[Request]:
            return [yes_or_no(_prompt("valid", _step(claim, move, query))) for move in actions]

        def likelihood() -> Score:
            return Score(self._choosing(claim), tuple(f" {move.fact}" for move in actions))

        rewards = sibling_rewards(
            self.model, self.settings.weights, len(actions), verdicts, likelihood
        )
        return [reward | {"confidence": 1.0} for reward in rewards]

    def after(self, state: State, action: Move, prediction: Prediction) -> Rewards:
        return {"confidence": prediction.confidence}

    def answer(self, state: State) -> str:
        return state[-1].claim

    def said(self, state: State) -> tuple[str, str]:
        fact, claim, _ = state[-1]
        return fact, f"The answer is {claim}." if fact == FINISH else claim

    def _choosing(self, claim: str) -> Chat:
        return _prompt("next_fact", _situation(self.question.facts, self.question.query, claim))

    def _derive(self, claim: str, facts: list[str]) -> None:
        samples = self.settings.samples
        temperature = self.settings.temperature if samples > 1 else 0.0
        new = [fact for fact in facts if (claim, fact) not in self._follows]
        requests = [
            Generate(
                _prompt("derive", _pair(claim, f)), ("\n",), _SENTENCE_TOKENS, temperature, samples
            )
            for f in new
        ]
        for fact, claims in zip(new, read_replies(self.model, requests, _first), strict=True):
            winner = majority(claims)
            self._follows[claim, fact] = Move(fact, *winner) if winner else None


def _first(reply: str) -> str | None:
    return next((one for one in sentences(without_thinking(reply)) if normal(one)), None)


def _situation(facts: Sequence[str], query: str, claim: str) -> str:
    return f"Facts: {' '.join(facts)}\nQuery: {query}\nClaim: {claim}"


def _pair(claim: str, fact: str) -> str:
    return f"Claim: {claim}\nFact: {fact}"


def _settling(claim: str, query: str) -> str:
    return f"Claim: {claim}\nQuery: {query}"


def _step(claim: str, move: Move, query: str) -> str:
    if move.fact == FINISH:
        return f"{_settling(claim, query)}\n{FINISH}"
    return f"{_pair(claim, move.fact)}\nSo: {move.claim}"


def _prompt(role: str, case: str) -> Chat:
    return Chat(case, package_text(__package__, f"{role}.txt"), _examples()[role], _LABELS[role])


@cache
def _examples() -> dict[str, tuple[tuple[str, str], ...]]:
    shown: dict[str, list[tuple[str, str]]] = {role: [] for role in _LABELS}
    for index, (facts, query, proof, answer) in enumerate(example_puzzles()):
        claims, used = proof[::2], [*proof[1::2], FINISH]
        at = (0, len(claims) - 1, len(claims) - 2, 1)[index]
        shown["next_fact"].append((_situation(facts, query, claims[at]), used[at]))
        shown["verdict"].append((_settling(claims[-1], query), f"{answer.lower()}."))
        at = -2 if index % 2 else 0
        shown["derive"].append((_pair(claims[at], used[at]), claims[at + 1]))
        good = _step(claims[at], Move(used[at], claims[at + 1]), query)
        bad = _step(claims[0], Move(used[1], claims[2]), query)
        if index >= 2:
            good, bad = (_step(claims[end], Move(FINISH, ""), query) for end in (-1, 1))
        shown["valid"] += [(good, "Yes"), (bad, "No")][:: -1 if index in (1, 2) else 1]
    return {
        role: tuple((case, f"{_LABELS[role]} {reply}") for case, reply in cases)
        for role, cases in shown.items()
    }
