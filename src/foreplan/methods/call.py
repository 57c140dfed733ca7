"""What every call of `solve` or `ask` begins with."""

import os
from collections.abc import Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any

from foreplan.core.deadline import Deadline
from foreplan.core.model import LanguageModel
from foreplan.core.world import World
from foreplan.lm.load import load_model
from foreplan.lm.meter import Meter
from foreplan.lm.uniform import UniformModel
from foreplan.methods.options import checked
from foreplan.methods.registry import Method, find_method
from foreplan.search.graph import Graph
from foreplan.system.files import FilePath
from foreplan.system.settings import check_number

if TYPE_CHECKING:
    from foreplan.methods.recorder import Recorder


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
        record: bool | int = False,
    ) -> None:
        self.name, self.seed = name, seed
        self.method = find_method(name, among, model is not None)
        self.options = checked(options, self.method.usable, name)
        if time_limit is not None and not isinstance(time_limit, Deadline):
            check_number("time_limit", time_limit, 0.0)
        check_number("record", record, 0)
        if isinstance(model, str | os.PathLike):
            model = load_model(model)
        self._started = perf_counter()
        self.deadline = time_limit if isinstance(time_limit, Deadline) else Deadline(time_limit)
        limits: dict[str, Any] = {n: self.options.get(n) for n in ("max_calls", "max_tokens")}
        limits |= {"seed": seed, "deadline": self.deadline}
        model = model or UniformModel()
        self.recorder: Recorder | None = None
        if record:
            from foreplan.methods import recorder

            most_edges = recorder.MOST_EDGES if record is True else record
            self.recorder = recorder.Recorder(model, most_edges, **limits)
        self.model = self.recorder or Meter(model, **limits)

    def new_graph(self, world: World[Any, Any]) -> Graph[Any, Any]:
        return (self.recorder.new_graph if self.recorder else Graph)(world, self.deadline)

    def spent(self) -> dict[str, Any]:
        """The fields that every result has."""
        return {
            "method": self.name,
            **self.model.spent(),
            "seconds": perf_counter() - self._started,
        }
