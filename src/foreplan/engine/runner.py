"""One step of the fast path: the jobs' new tokens in one pass, then the logits that they want."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from foreplan.core.errors import PromptTooLong
from foreplan.engine.attention import COSTS, Pass, Pool, Segment
from foreplan.engine.jobs import Job, NotFinite, Sampling, Stats, attempt
from foreplan.engine.network import Network
from foreplan.engine.trie import ROOT, Path, Trie

_HIDDEN = ("hidden", 0)
_LOGIT_ROWS = 512


@dataclass
class _Step:
    jobs: list[Job] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    new: dict[int, int] = field(default_factory=dict)
    """The token in each slot that is still to be computed."""
    reads: list[tuple[Job, Path]] = field(default_factory=list)
    """The slots whose logits a job gets."""


class Runner:
    """Serves jobs of up to `reach` tokens from a pool of `capacity` tokens, oldest job first."""

    def __init__(
        self, network: Network, device: torch.device, capacity: int, reach: int, stats: Stats
    ) -> None:
        self.reach = reach
        self._network, self._device, self._stats = network, device, stats
        self._costs = COSTS[device.type]
        self._trie = Trie(capacity)
        self.pool = Pool(capacity)
        self._paths: dict[Job, Path] = {}

    def clear(self) -> None:
        """Forget every token. Running jobs compute theirs again."""
        self._release(*self._paths)
        self._trie.evict(self._trie.capacity)

    def step(self, jobs: Sequence[Job]) -> None:
        """Advance as many of the jobs as fit in one pass."""
        current = set(jobs)
        self._release(*(job for job in self._paths if job not in current))
        step = _Step()
        with attempt(step.jobs) as check:
            try:
                self._plan(jobs, step)
                if step.new:
                    self._compute(step, check)
            except BaseException:
                # The new slots are in the trie, but hold nothing that may be used again.
                self._release(*self._paths)
                self._trie.forget(np.array(list(step.new), np.int64))
                raise
            if step.reads:
                self._project(step.reads)
        if any(isinstance(job.error, NotFinite) for job in step.jobs):
            # A NaN passes through a mask, so it may have reached any token of its pass.
            self.clear()
        for job, _ in step.reads:
            if job in self._paths:
                # Past the cursor lie the guesses that proved wrong.
                self._paths[job] = self._trie.release(self._paths[job], keep=job.cursor)

    def _plan(self, jobs: Sequence[Job], step: _Step) -> None:
        trie, rows = self._trie, 0
        # A guess pays if its chance of saving a job's share of a pass outweighs a token's cost.
        writers = sum(isinstance(job, Sampling) for job in jobs)
        least = writers / (writers + self._costs.idle_tokens)
        for index, job in enumerate(jobs):
            budget = self._costs.pass_tokens - len(step.new)
            if not budget or rows == _LOGIT_ROWS:
                break
            if len(job.tokens) > trie.capacity:
                job.fail(
                    PromptTooLong(
                        f"the request needs {len(job.tokens):,} tokens in memory, but the cap "
                        f"leaves room for {trie.capacity:,}. Load the model with a larger memory."
                    )
                )
                continue
            step.jobs.append(job)
            if not self._admit(job, jobs[index + 1 :]):
                step.jobs.pop()
                break
            path, tokens = self._paths[job], job.tokens
            missing = len(tokens) - len(path)
            if missing < budget:
                limit = min(min(budget, trie.room) - missing, self.reach - len(tokens))
                tokens = tokens + job.draft(limit, least)
                path = trie.follow(path, tokens[len(path) :])
            if new := tokens[len(path) : len(path) + budget]:
                self._stats.count(job, len(path), len(new))
                path = trie.grow(path, new)
                step.new.update(zip(path[-len(new) :].tolist(), new, strict=True))
                step.segments.append((path, len(new)))
            self._paths[job] = path
            if len(wanted := path[job.cursor :][: _LOGIT_ROWS - rows]):
                step.reads.append((job, wanted))
                rows += len(wanted)

    def _admit(self, job: Job, younger: Sequence[Job]) -> bool:
        """Hold what is cached of the job, and see that there is room for the rest.

        Younger jobs give way, so the oldest always finishes, however small the pool.
        """
        path = self._paths.get(job, ROOT)
        path = self._paths[job] = self._trie.follow(path, job.tokens[len(path) :])
        missing = len(job.tokens) - len(path)
        for other in reversed(younger):
            if missing <= self._trie.room:
                break
            self._release(other)
        return missing <= self._trie.room

    def _release(self, *jobs: Job) -> None:
        for job in jobs:
            if job in self._paths:
                self._trie.release(self._paths.pop(job))

    def _compute(self, step: _Step, check: Callable[[], None]) -> None:
        depth = self._trie.depth
        batch = Pass(step.segments, depth, self.pool, self._device, check)
        tokens = torch.tensor([step.new[slot] for slot in batch.order.tolist()])
        positions = torch.from_numpy(depth[batch.order])
        hidden = self._network.hidden(tokens.to(self._device), positions.to(self._device), batch)
        # Kept, so that a question about a cached token needs no pass at all.
        batch.keep(_HIDDEN, hidden)
        self._stats.passes += 1

    def _project(self, reads: Sequence[tuple[Job, Path]]) -> None:
        slots = torch.from_numpy(np.concatenate([wanted for _, wanted in reads]))
        logits = self._network.logits(self.pool.read(_HIDDEN, slots.to(self._device)))
        start = 0
        for job, wanted in reads:
            job.feed(logits[start : (start := start + len(wanted))])
