"""What every call of `solve` or `ask` begins with."""

import os
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from foreplan.core.deadline import Deadline
from foreplan.core.files import FilePath
from foreplan.core.model import LanguageModel
from foreplan.lm.load import load_model
from foreplan.lm.meter import Meter
from foreplan.lm.uniform import UniformModel
from foreplan.methods.options import check_number, checked
from foreplan.methods.registry import Method, find_method


class Call:
    """A method with checked options, a metered model and a running clock."""

    def __init__(
        self,
        name: str,
        among: Mapping[str, Method],
        model: LanguageModel | FilePath | None,
        time_limit: float | Deadline | None,
        seed: int,
        options: Mapping[str, Any],
    ) -> None:
        self.name, self.seed = name, seed
        self.method = find_method(name, among, model is not None)
        self.options = checked(options, self.method.usable, name)
        if time_limit is not None and not isinstance(time_limit, Deadline):
            check_number("time_limit", time_limit, 0.0)
        if isinstance(model, str | os.PathLike):
            model = load_model(model)
        self._started = perf_counter()
        self.deadline = time_limit if isinstance(time_limit, Deadline) else Deadline(time_limit)
        self.model = Meter(
            model or UniformModel(),
            seed=seed,
            deadline=self.deadline,
            max_calls=self.options.get("max_calls"),
            max_tokens=self.options.get("max_tokens"),
        )

    def spent(self) -> dict[str, Any]:
        """The fields that every result has."""
        model = self.model
        return {
            "method": self.name,
            "llm_calls": model.calls,
            "prompt_tokens": model.prompt_tokens,
            "generated_tokens": model.generated_tokens,
            "unusable_replies": model.unusable_replies,
            "scoring": model.scoring,
            "seconds": perf_counter() - self._started,
        }
