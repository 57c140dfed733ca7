"""From rows to figures: accuracy with its interval, costs, and paired tests."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from statistics import NormalDist, fmean, stdev
from typing import Any, NamedTuple, TypeVar

from foreplan.bench.cases import Row
from foreplan.bench.variants import Variant
from foreplan.core.words import natural_order

K = TypeVar("K")

_Z = NormalDist().inv_cdf(0.975)
MODEL_FAILED = "model_failed"
COSTS = ("llm_calls", "prompt_tokens", "generated_tokens", "expanded", "seconds")


class Tally(NamedTuple):
    """What the tables need of a row."""

    id: str
    method: str
    seed: int
    correct: bool
    group: str = "all"
    status: str = ""
    unreadable: bool = False
    proof_correct: bool | None = None
    cost: float | None = None
    least_cost: float | None = None
    llm_calls: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
    expanded: int = 0
    seconds: float = 0.0
    unusable_replies: int = 0
    scoring: str = ""

    @classmethod
    def of(cls, row: Row) -> "Tally":
        return cls(**{name: row[name] for name in cls._fields if name in row})


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    spread = _Z**2 / count
    reach = _Z * math.sqrt((share * (1 - share) + spread / 4) / count)
    low, high = ((share + spread / 2 + sign * reach) / (1 + spread) for sign in (-1, 1))
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value, from the problems on which two methods differ."""
    count = wins + losses
    tail, ways = 0, 1
    for fewer in range(min(wins, losses) + 1):
        tail, ways = tail + ways, ways * (count - fewer) // (fewer + 1)
    return min(1.0, 2 * tail / (1 << count))


def summarise(tallies: Sequence[Tally], variants: Sequence[Variant]) -> dict[str, Any]:
    by_method = _grouped(tallies, lambda one: one.method)
    ran = [variant for variant in variants if variant.label in by_method]
    methods = [
        {"method": v.label, **_figures(by_method[v.label]), "control": v.is_control} for v in ran
    ]
    groups = [
        {"method": variant.label, "group": group, **_figures(some), "control": variant.is_control}
        for variant in ran
        for group, some in sorted(
            _grouped(by_method[variant.label], lambda one: one.group).items(),
            key=lambda pair: natural_order(pair[0]),
        )
    ]
    scores = {variant.label: _by_problem(by_method[variant.label]) for variant in ran}
    pairs = [_paired(a, b, scores) for a, b in combinations(scores, 2)]
    budgets = [
        {"method": variant.family, "budget": variant.budget}
        | {name: figures[name] for name in ("accuracy", "low", "high", *COSTS)}
        for variant, figures in zip(ran, methods, strict=True)
        if variant.budget is not None
    ]
    return {"methods": methods, "groups": groups, "pairs": pairs, "budgets": budgets}


def _figures(tallies: Sequence[Tally]) -> dict[str, Any]:
    """Seeds repeat the same problems, so the interval counts problems and not rows."""
    scores = _by_problem(tallies)
    accuracy = fmean(scores.values())
    low, high = wilson(accuracy, len(scores))
    by_seed = [
        fmean(t.correct for t in some) for some in _grouped(tallies, lambda t: t.seed).values()
    ]
    known = [t for t in tallies if t.cost is not None and t.least_cost is not None]
    has_proofs = any(one.proof_correct is not None for one in tallies)
    ran = [one for one in tallies if one.status not in ("error", MODEL_FAILED)]
    return {
        "problems": len(scores),
        "accuracy": accuracy,
        "low": low,
        "high": high,
        "seed_deviation": stdev(by_seed) if len(by_seed) > 1 else None,
        "proof_accuracy": fmean(bool(t.proof_correct) for t in tallies) if has_proofs else None,
        "optimal": fmean(t.cost == t.least_cost for t in known) if known else None,
        "unreadable": sum(one.unreadable for one in tallies),
        "out_of_budget": sum(one.status == "budget" for one in tallies),
        "errors": len(tallies) - len(ran),
        "model_failures": sum(one.status == MODEL_FAILED for one in tallies),
        **{name: fmean(getattr(one, name) for one in ran) if ran else None for name in COSTS},
        "unusable_replies": sum(one.unusable_replies for one in tallies),
        "scoring": "+".join(sorted({way for t in ran for way in t.scoring.split("+") if way})),
    }


def _paired(a: str, b: str, scores: dict[str, dict[str, float]]) -> dict[str, Any]:
    gaps = [score - scores[b][name] for name, score in scores[a].items() if name in scores[b]]
    wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    return {"a": a, "b": b, "a_better": wins, "b_better": losses, "p": mcnemar(wins, losses)}


def _by_problem(tallies: Iterable[Tally]) -> dict[str, float]:
    problems = _grouped(tallies, lambda one: one.id)
    return {name: fmean(one.correct for one in some) for name, some in problems.items()}


def _grouped(tallies: Iterable[Tally], key: Callable[[Tally], K]) -> dict[K, list[Tally]]:
    groups: defaultdict[K, list[Tally]] = defaultdict(list)
    for tally in tallies:
        groups[key(tally)].append(tally)
    return groups
