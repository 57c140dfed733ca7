"""The one trainer: a warm start, then PPO, with tests and checkpoints along the way.

Several processes each play their share of the episodes, and average their gradients.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import fmean
from time import perf_counter
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, broadcast_object_list, gather_object
from torch import Tensor

from foreplan.core.errors import InputError, ModelError
from foreplan.core.seeds import stable_seed
from foreplan.system.atomic import write_json, write_json_lines
from foreplan.tasks.games.levels import GAMES
from foreplan.tasks.play.dialects import Prose, Words
from foreplan.tasks.play.episode import Episode
from foreplan.training import folder as files
from foreplan.training import ppo, warm
from foreplan.training.descent import Batch, Descent
from foreplan.training.environment import Environment
from foreplan.training.models import policy_for
from foreplan.training.records import Tested, playback, rates, rates_by_group
from foreplan.training.rollout import play
from foreplan.training.settings import Settings
from foreplan.training.wmact import annealed_turn_limit

Progress = Callable[[str, int, int, Mapping[str, float]], None]
"""Is told the stage, the steps done, the steps in all, and the latest figures."""

_SHARDED = ("FSDP", "DEEPSPEED", "MEGATRON_LM")
_SAMPLES = 6
_UNTRAINED_LEVELS = 64  # It takes the longest, since it fails in every turn.


class Trainer:
    def __init__(
        self,
        environment: Environment,
        model: str | None,
        settings: Settings,
        progress: Progress,
        *,
        tiny: bool = True,
    ) -> None:
        self.environment, self.settings = environment, settings
        self.accelerator = accelerator = _accelerator()
        self.rank, self.processes = accelerator.process_index, accelerator.num_processes
        if settings.episodes < self.processes * settings.minibatches:
            raise InputError("episodes must be at least minibatches times the processes.")
        self.progress: Progress = progress if self.rank == 0 else lambda *_: None
        turn_tokens = settings.turn_tokens * (1 + settings.thinking)
        dialect = Words if tiny else Prose
        self.dialect = dialect(settings.thinking, settings.history, turn_tokens, settings.turns)
        self.policy = policy_for(model, environment, settings, accelerator.device, tiny=tiny)
        self.descent = Descent(self.policy, accelerator, settings.optimizer)
        self.reference: dict[str, Tensor] = {}
        first_limit = 1 if settings.algo == "entire-plan" else settings.turns
        self.state = files.State(settings.seed, first_limit)

    def run(self, folder: Path) -> dict[str, Any]:
        settings, self._clock = self.settings, perf_counter()
        resumed = self._resume(folder)
        with ExitStack() as stack:
            log = self._tensorboard(folder, stack)
            try:
                if not resumed:
                    self.begin()
                    log(self._check(folder, []))
                since: list[dict[str, float]] = []
                while self.state.iteration < settings.iterations:
                    since.append(self.iterate())
                    figures, done = since[-1], self.state.iteration
                    if done * settings.checks % settings.iterations < settings.checks:
                        figures, since = self._check(folder, since) | figures, []
                    log(figures)
                return self._finish(folder)
            except ModelError as error:
                rate = "--learning-rate" if self.state.curve else "--warm-rate"
                cause = f"{error} Try a lower {rate}, or --precision float32."
            except torch.OutOfMemoryError:
                cause = "the device is out of memory. Lower --playing or --pass-tokens."
        for last in self.state.curve[-1:]:
            cause += f" The checkpoint of iteration {last['iteration']} is kept."
        raise ModelError(f"training stopped: {cause}")

    def begin(self) -> None:
        settings, baselines = self.settings, self.state.baselines
        self.progress("testing", 0, 1, {})
        untrained = self._tested("test", min(settings.check_levels, _UNTRAINED_LEVELS))
        baselines["untrained"] = rates(untrained) | {"levels": len(untrained)}
        for step in range(settings.warm_start):
            seed, count = self._seed("warm", step), max(1, self._share(settings.warm_episodes))
            levels = warm.solvable(self.environment, count, seed)
            contexts = warm.examples(self.policy, levels, self.dialect, Random(seed))
            loss = self.descent.step(
                Batch(contexts, settings.pass_tokens, self.accelerator.device),
                range(len(contexts)),
                lambda reading, _: -reading.logprobs,
                settings.warm_rate * min(1, 4 * (1 - step / settings.warm_start)),
            )
            self.progress("warm start", step + 1, settings.warm_start, {"loss": loss})
        self.descent.restart()
        baselines["warm_start"] = None
        if settings.warm_start:
            self.progress("testing", 0, 1, {})
            baselines["warm_start"] = rates(self._tested("test", settings.test_levels))
        if settings.kl:
            self.reference = {n: p.detach().clone() for n, p in self.policy.learned().items()}

    def iterate(self) -> dict[str, float]:
        """Play a batch of episodes, learn from it, and perhaps lower the turn limit."""
        settings, state, started = self.settings, self.state, perf_counter()
        seed = self._seed("ppo", state.iteration)
        levels = self.environment.levels(self._share(settings.episodes), seed)
        temperatures = [settings.temperature] * state.turn_limit
        rollouts = play(self.policy, levels, self.dialect, temperatures, seed, settings.playing)
        rate = settings.learning_rate * (1 - state.iteration / settings.iterations)
        figures = ppo.update(self.descent, rollouts, settings, rate, self.reference, Random(seed))
        episodes = [rollout.episode for rollout in rollouts]
        figures = _means(gather_object([figures | _conduct(episodes)]))
        figures["turn_limit"] = state.turn_limit
        state.iteration += 1
        if settings.anneal and state.iteration % settings.anneal_every == 0:
            state.turn_limit = annealed_turn_limit(gather_object([len(e.turns) for e in episodes]))
        state.ppo_seconds += perf_counter() - started
        return figures

    def _check(self, folder: Path, since: Sequence[Mapping[str, float]]) -> dict[str, float]:
        """Test, and save."""
        state, found = self.state, rates(self._tested("check", self.settings.check_levels))
        self._tick()
        where = {"iteration": state.iteration, "episodes": state.iteration * self.settings.episodes}
        limit = {"turn_limit": state.turn_limit, "seconds": state.seconds}
        state.curve.append(where | found | _means(since) | limit)
        if self.rank == 0:
            tensors: dict[str, Tensor] = {f"model/{n}": p for n, p in self.policy.learned().items()}
            tensors |= {f"reference/{name}": weight for name, weight in self.reference.items()}
            for name, moments in self.descent.moments().items():
                tensors |= {f"{kind}/{name}": tensor for kind, tensor in moments.items()}
            files.save_checkpoint(folder, state, tensors)
        return found

    @torch.no_grad()
    def _resume(self, folder: Path) -> bool:
        state, tensors = files.load_checkpoint(folder) if self.rank == 0 else (None, {})
        state, shapes = broadcast_object_list([state, {n: t.shape for n, t in tensors.items()}])
        if state is None:
            return False
        self.state, learned = state, self.policy.learned()
        weights = {name: shape for name, shape in shapes.items() if name.startswith("model/")}
        if weights != {f"model/{name}": parameter.shape for name, parameter in learned.items()}:
            raise InputError(f"{folder}: its checkpoint is of another model. Choose another --out.")
        moments = self.descent.moments()
        for key in shapes:
            (tensor,) = broadcast_object_list([tensors.pop(key, None)])
            kind, _, name = key.partition("/")
            tensor = tensor.to(self.accelerator.device, copy=True)
            if kind == "model":
                learned[name].copy_(tensor)
            elif kind == "reference":
                self.reference[name] = tensor
            else:
                moments[name][kind] = tensor
        return True

    def _finish(self, folder: Path) -> dict[str, Any]:
        settings, state, environment = self.settings, self.state, self.environment
        self.progress("testing", 0, 1, {})
        episodes = self._played("test", settings.test_levels, environment)
        tested = gather_object(list(map(Tested.of, episodes)))
        harder = {
            game: rates(self._tested("test", settings.test_levels, Environment(game, GAMES[game])))
            for game in environment.harder
        }
        self._tick()
        played = settings.iterations * settings.episodes
        summary = {
            "version": files.VERSION,
            "environment": environment.name,
            "algo": settings.algo,
            "seed": settings.seed,
            **rates(tested),
            "test_levels": len(tested),
            "unseen": environment.unseen,
            "groups": rates_by_group(tested),
            **state.baselines,
            "harder": harder,
            "episodes": played,
            "seconds": state.seconds,
            "episodes_per_second": played and played / state.ppo_seconds,
        }
        if self.rank == 0:
            files.save_model(folder, self.policy, self.dialect.traits())
            rows = ({"level": t.level, "actions": t.actions, "solved": t.at_once} for t in tested)
            write_json_lines(folder / "test_episodes.jsonl", rows)
            write_json_lines(folder / "samples.jsonl", map(playback, episodes[:_SAMPLES]))
            write_json(folder / "summary.json", summary)
        self.accelerator.wait_for_everyone()
        return summary

    def _tested(self, kind: str, count: int, source: Environment | None = None) -> list[Tested]:
        episodes = self._played(kind, count, source or self.environment)
        tested: list[Tested] = gather_object(list(map(Tested.of, episodes)))
        return tested

    def _played(self, kind: str, count: int, source: Environment) -> list[Episode]:
        """This process's share of a test. A greedy model would repeat a turn that failed."""
        levels = source.levels(count, self.settings.seed, kind, test=True)
        dialect = self.dialect if source is self.environment else self.dialect.roomy()
        temperatures, seed = [0.0] + [1.0] * (self.settings.turns - 1), self._seed(kind, 0)
        mine = levels[self.rank :: self.processes]
        rollouts = play(self.policy, mine, dialect, temperatures, seed, self.settings.playing)
        return [rollout.episode for rollout in rollouts]

    def _tensorboard(self, folder: Path, stack: ExitStack) -> Callable[[Mapping[str, float]], None]:
        if self.rank:
            return lambda figures: None
        from torch.utils.tensorboard import SummaryWriter

        # What a killed run logged after its last checkpoint is void.
        after = self.state.iteration + bool(self.state.curve)
        writer = stack.enter_context(SummaryWriter(folder / "tensorboard", purge_step=after))

        def log(figures: Mapping[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(name, value, self.state.iteration)
            latest = self.state.curve[-1] | dict(figures)
            self.progress("PPO", self.state.iteration, self.settings.iterations, latest)

        return log

    def _seed(self, stage: str, step: int) -> int:
        return stable_seed(self.state.seed, stage, step, self.rank)

    def _share(self, count: int) -> int:
        return len(range(self.rank, count, self.processes))

    def _tick(self) -> None:
        last, self._clock = self._clock, perf_counter()
        self.state.seconds += self._clock - last


def _accelerator() -> Any:
    """Precision is the policy's own affair, whatever a launcher's configuration says."""
    if any(os.environ.get(f"ACCELERATE_USE_{x}", "").lower() == "true" for x in _SHARDED):
        raise InputError("each process needs the whole model: launch without FSDP or DeepSpeed.")
    # Some weights get no gradient: the value head in the warm start, or an idle expert.
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    on_cpu = not torch.cuda.is_available()
    return Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[unused])


def _conduct(episodes: Sequence[Episode]) -> dict[str, float]:
    turns = [turn for episode in episodes for turn in episode.turns]
    actions = sum(episode.actions for episode in episodes)
    return {
        "success": fmean(episode.solved for episode in episodes),
        "turns": len(turns) / len(episodes),
        "effective_share": sum(len(episode.effective) for episode in episodes) / max(actions, 1),
        "malformed_share": fmean(turn.names is None for turn in turns),
    }


def _means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for first in rows[:1] for name in first}
