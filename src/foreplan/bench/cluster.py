"""Reaching a Ray cluster, or starting one on this machine, and dividing it among workers."""

import logging
import math
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel, ModelUnavailable
from foreplan.system.extras import require_extra
from foreplan.system.files import FilePath

if TYPE_CHECKING:
    from foreplan.bench.driver import Driver

# The second is Ray's switch between a cluster that others can join and one on loopback.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def on_ray(
    address: bool | str,
    count: int | None,
    at_once: int,
    engine: str | None,
    load: Callable[[FilePath], LanguageModel],
) -> Iterator["Driver"]:
    """Workers that each load `engine`, and then each take `at_once` problems; or that share them.

    A program that is already connected to Ray keeps its connection.
    """
    require_extra("ray", "--ray", "ray", called="Ray")
    import ray

    from foreplan.bench.driver import Driver

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            if address is True or address == "local":
                with on_loopback():
                    ray.init("local", include_dashboard=False, **_QUIET)
            else:
                _join(str(address))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        count, share = divided(nodes, count, bool(engine))
        each = at_once if engine else math.ceil(at_once / count)
        if engine and os.path.isdir(engine):
            engine, name = os.path.abspath(engine), engine
        else:
            name = engine or ""
        driver = Driver(count, share, each, partial(load, engine) if engine else None, name)
        stack.callback(driver.close)
        driver.wait()
        yield driver


def divided(
    nodes: list[dict[str, float]], count: int | None, has_engine: bool
) -> tuple[int, dict[str, float]]:
    """How many workers to start, and the resources of each."""
    if has_engine and (gpus := int(sum(node.get("GPU", 0) for node in nodes))):
        if (count or gpus) > gpus:
            raise InputError(f"each engine needs a GPU of its own, and the cluster has {gpus}.")
        return count or gpus, {"num_gpus": 1, "num_cpus": 0}
    sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not sizes:
        raise ModelUnavailable("the Ray cluster has no node with a CPU to spare for workers.")
    count = count or (len(sizes) if has_engine else sum(sizes))
    if count > sum(sizes):
        raise InputError(f"{count:,} workers need as many CPUs, and the cluster has {sum(sizes)}.")
    fitting = (n for n in range(max(sizes), 0, -1) if sum(size // n for size in sizes) >= count)
    return count, {"num_cpus": next(fitting) if has_engine else 1}


@contextmanager
def on_loopback() -> Iterator[None]:
    """A cluster that is started within this listens on loopback alone, and calls nobody."""
    from unittest.mock import patch

    with (
        patch.dict(os.environ, _PRIVATE),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With the dashboard and usage statistics both off, this process still starts, and asks
        # the metadata addresses of three clouds where it is. Ray has no setting against that.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _join(address: str) -> None:
    import ray

    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f'a Ray address is HOST:PORT or "auto", not "{address}".')
    try:
        if address != "auto":
            # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address, **_QUIET)
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelUnavailable(f'cannot reach a Ray cluster at "{address}": {cause}') from None
