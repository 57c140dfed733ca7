"""The methods of a run, each with its settings, from names such as `rap:iterations=5`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from foreplan.core.errors import InputError, did_you_mean
from foreplan.methods.options import REWARDS, Options, checked, specs
from foreplan.methods.registry import FOR_PLANS, Method, find_method

# The rows of the paper's two tables: the rewards that each keeps.
_PLAN_REWARDS = ("likelihood", "heuristic", "self_evaluation")
_PLAN_ABLATION = ((0, 1, 2), (0, 1), (0,), (1,), (2,), ())
_QUESTION_REWARDS = ("confidence", "likelihood", "self_evaluation")
_QUESTION_ABLATION = ((0, 2), (0, 1), (0,), (2,), ())


class Variant(NamedTuple):
    label: str
    method: str
    options: Options
    optimal_depth: bool = False
    easy_examples: bool = False
    needs: str = ""
    family: str = ""
    """The label without the budget, which variants that differ only in it share."""
    budget: int | None = None
    record: bool = False
    """Whether its rows carry their search."""
    is_control: bool = False

    def as_control(self) -> "Variant":
        """The same method with `uniform` in the model's place."""
        label, family = (f"{name} (uniform)" for name in (self.label, self.family))
        return self._replace(label=label, family=family, is_control=True)

    @property
    def has_control(self) -> bool:
        """Whether the model only scores choices, so that `uniform` can stand in for it."""
        return self.needs == "scores" and self.options.get("world") != "model"


def variants(
    names: Sequence[str],
    among: Mapping[str, Method],
    has_model: bool,
    shared: Mapping[str, Any],
    budgets: Sequence[int] = (),
) -> list[Variant]:
    """`shared` options go to every method that can use them; each must suit at least one."""
    shared = {
        name: value for name, value in shared.items() if value is not None and value is not False
    }
    found: dict[str, Variant] = {}
    unused = set(shared) | ({"budgets"} if budgets else set())
    for label in _expanded(names, among is FOR_PLANS):
        name, *settings = label.split(":")
        method, own = find_method(name, among, has_model), dict(map(_setting, settings))
        usable = method.usable | ({"examples"} if "example_steps" in method.usable else set())
        if method.needs == "scores" and (shared | own).get("world") != "model":
            usable -= {"samples", "temperature"}
        options = {key: value for key, value in shared.items() if key in usable} | own
        unused -= usable | ({"world"} if shared.get("world") == "rules" else set())
        sweep = budgets if method.budget and method.budget not in own else ()
        unused -= {"budgets"} if sweep else set()
        for more in [{method.budget: budget} for budget in sweep] or [{}]:
            full = label + "".join(f":{key}={value}" for key, value in more.items())
            found[full] = _variant(full, method, options | more, among is FOR_PLANS)
    if not found:
        raise InputError("name at least one method.")
    if unused:
        raise InputError(f"{min(unused)} has no meaning for any of the methods {', '.join(names)}.")
    return list(found.values())


def _variant(label: str, method: Method, options: dict[str, Any], plans: bool) -> Variant:
    name, *settings = label.split(":")
    rewards = {**options.pop("rewards", {}), **{r: options.pop(r) for r in REWARDS if r in options}}
    examples = options.pop("examples", "hard")
    if examples not in ("easy", "hard"):
        raise InputError(f'examples must be easy or hard, not "{examples}".')
    if examples == "easy" and "example_steps" not in method.usable:
        raise InputError(f'examples has no meaning for the method "{name}".')
    optimal_depth = plans and options.get("max_depth") == "optimal"
    if optimal_depth:
        del options["max_depth"]
    usable = checked(options | {"rewards": rewards or None}, method.usable, name)
    family = ":".join([name, *[s for s in settings if not s.startswith(f"{method.budget}=")]])
    budget = options.get(method.budget)
    return Variant(
        label, name, usable, optimal_depth, examples == "easy", method.needs, family, budget
    )


def _expanded(names: Sequence[str], plans: bool) -> Iterator[str]:
    for name in (name.strip() for name in names if name.strip()):
        first, colon, rest = name.partition(":")
        if first != "rap-ablation":
            yield name
            continue
        rewards = _PLAN_REWARDS if plans else _QUESTION_REWARDS
        for kept in _PLAN_ABLATION if plans else _QUESTION_ABLATION:
            switches = [f"{reward}={int(at in kept)}" for at, reward in enumerate(rewards)]
            yield ":".join(["rap", *switches]) + colon + rest


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    name = name.replace("-", "_")
    kinds = {key: kind for key, (kind, _) in specs().items()}
    kinds |= {"examples": str, **dict.fromkeys(REWARDS, float)}
    if name not in kinds:
        raise InputError(f'unknown setting "{name}" of a method.{did_you_mean(name, kinds)}')
    try:
        if kinds[name] is bool:
            return name, {"": True, "true": True, "false": False}[value]
        return name, value if (name, value) == ("max_depth", "optimal") else kinds[name](value)
    except (KeyError, ValueError):
        raise InputError(f'"{value}" is no value for {name}, in "{text}".') from None
