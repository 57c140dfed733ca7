"""The flags that `solve`, `ask` and `bench` share."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from foreplan.cli.terminal import Parser
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.lm.load import SCORINGS, load_model
from foreplan.methods.options import REWARDS, specs
from foreplan.methods.registry import Method
from foreplan.system.files import FilePath

_UNSET = {"dtype": "auto", "device": "auto"} | dict.fromkeys(
    ["memory", "base_url", "concurrency", "scoring", "request_timeout", "retries"]
)


def add_model_options(parser: Parser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--model", metavar="SPEC", help='a Hugging Face name, a folder, openai:NAME or "uniform"')
    add("--dtype", default="auto", help="its precision, such as float32 (auto)")
    add("--device", default="auto", help="cpu, cuda or cuda:N (auto)")
    add("--memory", metavar="SIZE", help="a cap on its cache of keys and values, such as 2GB")
    add = parser.add_argument_group("its server, with the key in OPENAI_API_KEY").add_argument
    add("--base-url", metavar="URL", help="such as http://127.0.0.1:8000/v1 (OPENAI_BASE_URL)")
    add("--concurrency", type=int, metavar="N", help="the most requests at once (32)")
    add("--scoring", choices=SCORINGS, help="how choices are scored (auto: the best that works)")
    add("--request-timeout", type=float, metavar="S", help="seconds for one request (300)")
    add("--retries", type=int, metavar="N", help="of a request that fails (7)")


def add_options(
    parser: Parser, methods: Iterable[Method], kinds: Mapping[str, Callable[[str], Any]] = {}
) -> None:
    """A flag for each option that one of the methods can use, and those that choose a model."""
    add_model_options(parser)
    add = parser.add_argument_group("the search").add_argument
    add(
        "--time-limit", type=float, metavar="S", help="seconds for one problem, model loading aside"
    )
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result (0)")
    usable = frozenset().union(*[method.usable for method in methods])
    for name, (kind, spec) in specs().items():
        flag = f"--{name.replace('_', '-')}"
        if name not in usable:
            continue
        if kind is bool:
            add(flag, action="store_true", help=spec.help)
        elif spec.choices:
            add(flag, choices=spec.choices, help=spec.help)
        else:
            add(
                flag,
                type=kinds.get(name, kind),
                metavar={int: "N", float: "X"}.get(kind),
                help=spec.help,
            )
    names = ", ".join(REWARDS)
    add(
        "--reward", type=_weight, action="append", metavar="NAME=W", help=f"weigh {names}; 0 is off"
    )


def options_in(given: Namespace) -> dict[str, Any]:
    loader(given)
    options = {name: value for name, value in vars(given).items() if name in specs()}
    return options | {"rewards": given.reward and dict(given.reward)}


def loader(given: Namespace) -> Callable[[FilePath], LanguageModel]:
    settings: dict[str, Any] = {
        name: value for name, unset in _UNSET.items() if (value := getattr(given, name)) != unset
    }
    if settings and given.model is None:
        raise InputError(f"--{min(settings).replace('_', '-')} is for a --model.")
    return partial(load_model, **settings)


def _weight(text: str) -> tuple[str, float]:
    name, _, weight = text.partition("=")
    try:
        return name.replace("-", "_"), float(weight)
    except ValueError:
        raise ArgumentTypeError(f'expected something like "likelihood=0.5", not "{text}"') from None
