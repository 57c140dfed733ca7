"""Runs of an agent that `kill -9` ends at random moments, each in a fork of this process.

python killed.py FOLDER KILLS [SEED]
"""

import json
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

import foreplan as fp
from foreplan.strips.native import MACHINE_CODE

STAGES = 8
GOAL = [f"s{STAGES}"]


class Job:
    """A chain in which every other call must not be made twice. The world is a ledger of lines."""

    def __init__(self, folder):
        folder.mkdir()
        self.ledger, self.memory = folder / "ledger", folder / "agent.db"
        self.ledger.touch()

    def write(self, line):
        with self.ledger.open("a") as file:
            file.write(f"{line}\n")

    def lines(self, kind):
        parts = (line.partition(" ") for line in self.ledger.read_text().splitlines())
        return [rest for first, _, rest in parts if first == kind]

    def call(self, stage):
        self.write(f"called t{stage}")
        time.sleep(0.0005)
        self.write(f"did t{stage}")
        time.sleep(0.0005)

    def run(self):
        """With no approver. A request is granted only if the ledger shows no such call."""
        tools = [
            fp.tool(
                lambda stage=stage: self.call(stage),
                name=f"t{stage}",
                requires=[f"s{stage}"],
                adds=[f"s{stage + 1}"],
                idempotent=stage % 2 == 0,
            )
            for stage in range(STAGES)
        ]

        def observe():
            return ["s0", *[f"s{int(name[1:]) + 1}" for name in self.lines("did")]]

        def note(event):
            if event.step and event.step.status == "done":
                self.write(f"finished {event.step.tool}")

        agent = fp.Agent(tools, observe, memory=self.memory, on_event=note, within=0.002)
        outcome = agent.run(GOAL)
        while outcome.pending:
            self.write(f"asked {(name := outcome.pending.tool)}")
            if name not in self.lines("called"):
                outcome = agent.run(GOAL, approved=outcome.pending)
                continue
            # The request had gone out: the other side carries it out, late.
            self.write(f"did {name}")
            outcome = agent.run(GOAL)
        self.write(f"ended {outcome.status}")

    def fork(self, kill_after=None):
        """Whether the kill met a live run."""
        if not (child := os.fork()):
            try:
                self.run()
            finally:
                os._exit(0)
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        return os.WIFSIGNALED(os.waitpid(child, 0)[1]) and not self.lines("ended")

    def faults(self):
        from foreplan.agent.journal import Journal

        calls = Counter(self.lines("called"))
        journal = Journal(self.memory)
        journalled = {made.call.name for made in journal.transitions() if made.success}
        journal.close()
        return {
            "twice": sum(calls[f"t{stage}"] > 1 for stage in range(1, STAGES, 2)),
            "lost": len({*self.lines("finished"), *self.lines("did")} - journalled),
            "unsolved": self.lines("ended") != ["solved"],
            "asked": len(self.lines("asked")),
            "idempotent_again": sum(calls[f"t{stage}"] > 1 for stage in range(0, STAGES, 2)),
        }


def main(folder, kills, seed=0):
    MACHINE_CODE.wait()
    assert fp.Agent and fp.tool  # Loaded once, before the forks.
    random, totals, started = Random(seed), Counter(), time.perf_counter()
    Job(Path(folder, "timing")).fork()
    whole = time.perf_counter() - started
    while totals["kills"] < int(kills):
        totals["jobs"] += 1
        job = Job(Path(folder, str(totals["jobs"])))
        while totals["kills"] < int(kills) and job.fork(random.uniform(0, whole)):
            totals["kills"] += 1
        if not job.lines("ended"):
            job.fork()
        totals.update(job.faults())
    print(json.dumps({key: int(value) for key, value in totals.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
