"""Models on servers: how well requests overlap, and llama.cpp beside the local engine.

    python benchmarks/servers.py overlap
    python benchmarks/servers.py agreement --data DATA
    python benchmarks/servers.py speed --data DATA --workload trace

Both sides get the same requests from a cold cache: a thread for each problem, with its requests in
order. Those of gsm8k and prontoqa are recorded from a RAP run on the engine. Loading is not timed.
"""

import argparse
import json
import multiprocessing
import shlex
import sys
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from time import perf_counter

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Generate, Score

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from servers import SMALL, converted, llama_server
from standin import StandIn, failing, last_question

FLAGS = "-t 2 -c 8192 -np 4 -fa off"


def _stand_in(urls, share):
    def say(body):
        return f"The answer is {len(last_question(body)) % 2 == 0}."

    server = StandIn(say=say, delay=0.2)
    server.fault = failing(share)
    urls.put(server.url)
    server.closed.wait()


def overlap(given):
    """The stand-in has a process of its own, as a server would."""

    def run(concurrency, share=0.0):
        urls = multiprocessing.Queue()
        server = multiprocessing.Process(target=_stand_in, args=(urls, share), daemon=True)
        server.start()
        model = fp.load_model("openai:toy", base_url=urls.get(), concurrency=concurrency)
        with tempfile.TemporaryDirectory() as folder:
            started = perf_counter()
            fp.benchmark("logic", given.method, folder, model=model, limit=64)
            seconds = perf_counter() - started
            lines = Path(folder, "results.jsonl").read_text().splitlines()
        server.kill()
        print(f"concurrency {concurrency}, {share:.0%} failing: {seconds:.2f} s, {model.stats}")
        return seconds, [json.loads(line) | {"seconds": 0} for line in lines]

    (slow, expected), (fast, rows), (_, despite) = run(1), run(64), run(64, 0.2)
    print(f"{slow / fast:.1f}x sooner; the rows are the same: {rows == expected == despite}")


def traced(data):
    """For each problem, its batches of requests."""
    problems = defaultdict(list)
    for row in map(json.loads, (data / "traces/rap_blocksworld.jsonl").read_text().splitlines()):
        if row["kind"] == "score":
            request = Score(row["prompt"], tuple(row["continuations"]))
        else:
            request = Generate(row["prompt"], tuple(row["stop"]), row["max_tokens"])
        problems[row["problem"]].append([request])
    return list(problems.values())


class Recorder(fp.LanguageModel):
    def __init__(self, model):
        self.model, self.name, self.worker = model, model.name, model.worker
        self.asked, self.replies = defaultdict(list), defaultdict(list)

    def answer(self, requests, deadline=NEVER):
        self.asked[threading.get_ident()].append(requests)
        replies = self.model.answer(requests, deadline)
        self.replies[threading.get_ident()] += replies
        return replies


def recorded(model, given):
    """The requests of a whole RAP run, its time, and its replies."""
    recorder = Recorder(model)
    with tempfile.TemporaryDirectory() as folder:
        seconds = fp.benchmark(
            given.workload, "rap", folder, model=recorder, data=given.data, limit=given.limit,
            iterations=given.iterations,
        )["seconds"]  # fmt: skip
    replies = [reply for thread in recorder.asked for reply in recorder.replies[thread]]
    return list(recorder.asked.values()), seconds, replies


def replayed(model, problems):
    together = threading.Barrier(len(problems))

    def replay(batches):
        with model.worker():
            together.wait()
            return [reply for batch in batches for reply in model.answer(batch)]

    started = perf_counter()
    with ThreadPoolExecutor(len(problems)) as threads:
        replies = [reply for some in threads.map(replay, problems) for reply in some]
    return perf_counter() - started, replies


def only_scores(problems):
    return [[[r for r in batch if isinstance(r, Score)] for batch in one] for one in problems]


def described(seconds, replies, truth):
    scored = (reply for reply in replies if reply.logprobs)
    errors = [
        abs(found - expected)
        for reply, true in zip(scored, truth, strict=True)
        for found, expected in zip(reply.logprobs, true.logprobs, strict=True)
    ]
    return (
        f"{seconds:.1f} s, {sum(reply.generated_tokens for reply in replies):,} tokens written; "
        f"{len(errors):,} scores within {max(errors):.3f} nats of float32, mean {fmean(errors):.3f}"
    )


def on_llama_cpp(given, kind, flags, problems):
    path = converted(given.keep, kind, given.server.replace("llama-server", "llama-quantize"))
    with llama_server(path, *shlex.split(flags), program=given.server) as url:
        model = fp.load_model(f"openai:{kind}.gguf", base_url=url, scoring="exact")
        model.abilities()
        result = replayed(model, problems)
        print(model.stats)
        return result


def in_float32(problems):
    return replayed(fp.load_model(SMALL, dtype="float32"), only_scores(problems))[1]


def agreement(given):
    problems = only_scores(traced(given.data))
    found = on_llama_cpp(given, "F16", given.flags[0], problems)
    print(f"llama.cpp, F16: {described(*found, in_float32(problems))}")


def speed(given):
    engine = fp.load_model(SMALL)
    if given.workload == "trace":
        problems = traced(given.data)
        seconds, replies = replayed(engine, problems)
    else:
        problems, seconds, replies = recorded(engine, given)
    truth = in_float32(problems)
    print(f"{sum(len(batch) for one in problems for batch in one):,} requests; {engine.stats}")
    print(f"engine, {engine.dtype}: {described(seconds, replies, truth)}", flush=True)
    for flags in given.flags:
        peer, replies = on_llama_cpp(given, "Q8_0", flags, problems)
        print(f"llama.cpp, Q8_0, {flags}: {described(peer, replies, truth)}")
        print(f"  the engine is {peer / seconds:.2f}x as fast", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("part", choices=["overlap", "agreement", "speed"])
    add("--data", type=Path)
    add("--method", default="cot", help="for overlap")
    add("--workload", choices=["trace", "gsm8k", "prontoqa"], default="trace")
    add("--limit", type=int, default=8)
    add("--iterations", type=int)
    add("--server", default="llama-server", help="build it for this processor, or it is slow")
    add("--flags", nargs="+", default=[FLAGS], help="each is one setting of the server to try")
    add("--keep", type=Path, default=Path("runs/gguf"), help="a folder for the converted model")
    given = parser.parse_args()
    {"overlap": overlap, "agreement": agreement, "speed": speed}[given.part](given)
