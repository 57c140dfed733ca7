"""Replays recorded RAP requests on the engine, beside plain transformers at the same precision.

    python benchmarks/engine.py --data ../shared/data

The engine starts with an empty cache, and runs the problems at once, each in its own thread with
its requests in order. The peer takes one request at a time. Loading is timed for neither.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from threading import Barrier
from time import perf_counter
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from foreplan.core.model import LanguageModel
from foreplan.engine.model import LocalModel
from foreplan.lm.load import load_model

Row = dict[str, Any]
Answer = list[float] | str


def on_engine(model: LanguageModel, rows: list[Row]) -> list[Answer]:
    problems = list(dict.fromkeys(row["problem"] for row in rows))
    together = Barrier(len(problems))

    def ask(row: Row) -> Answer:
        if row["kind"] == "score":
            return model.score(row["prompt"], row["continuations"])
        return model.generate(row["prompt"], stop=row["stop"], max_tokens=row["max_tokens"])[0]

    def replay(problem: str) -> list[tuple[int, Answer]]:
        with model.worker():
            together.wait()
            return [(i, ask(row)) for i, row in enumerate(rows) if row["problem"] == problem]

    with ThreadPoolExecutor(len(problems)) as threads:
        answers = dict(pair for pairs in threads.map(replay, problems) for pair in pairs)
    return [answers[i] for i in range(len(rows))]


@torch.inference_mode()
def on_peer(module: Any, tokenizer: Any, row: Row) -> Answer:
    """What a careful user of transformers would write: cached decoding, and few logits."""
    prompt = tokenizer(row["prompt"], return_tensors="pt").to(module.device)
    start = prompt.input_ids.shape[1]
    if row["kind"] == "score":
        scores = []
        for continuation in row["continuations"]:
            ids = tokenizer(row["prompt"] + continuation, return_tensors="pt").input_ids
            ids = ids.to(module.device)
            logits = module(ids, use_cache=False, logits_to_keep=ids.shape[1] - start + 1).logits
            logprobs = logits[0, :-1].float().log_softmax(-1)
            scores.append(logprobs.gather(1, ids[0, start:, None]).sum().item())
        return scores

    def stopped(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        text = tokenizer.decode(ids[0, start:])
        return torch.tensor([any(stop in text for stop in row["stop"])], device=ids.device)

    ids = module.generate(
        **prompt, do_sample=False, max_new_tokens=row["max_tokens"], stopping_criteria=[stopped]
    )
    text: str = tokenizer.decode(ids[0, start:], skip_special_tokens=True)
    for stop in row["stop"]:
        text = text.partition(stop)[0]
    return text


def distinct_tokens(tokenizer: Any, rows: list[Row]) -> int:
    """The size of the trie of all prompts and scored continuations."""
    texts = [row["prompt"] + end for row in rows for end in row.get("continuations", [""])]
    nodes: dict[tuple[int, int], int] = {}
    for tokens in tokenizer(texts).input_ids:
        node = -1
        for token in tokens:
            node = nodes.setdefault((node, token), len(nodes))
    return len(nodes)


def difference(found: list[Answer], expected: list[Answer]) -> str:
    errors, same = [], []
    for a, b in zip(found, expected, strict=True):
        if isinstance(a, str) or isinstance(b, str):
            same.append(a == b)
        else:
            errors += [abs(x - y) for x, y in zip(a, b, strict=True)]
    return (
        f"scores differ by {fmean(errors):.2g} nats on average and {max(errors):.2g} at most; "
        f"{sum(same)} of {len(same)} texts are the same"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the data folder, or the trace")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--no-peer", action="store_true", help="skip the peer, which takes minutes")
    args = parser.parse_args()
    trace = args.data / "traces" / "rap_blocksworld.jsonl" if args.data.is_dir() else args.data
    if not trace.is_file():
        parser.error(f"{trace} does not exist")
    rows = [json.loads(line) for line in trace.read_text().splitlines()]
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    distinct = distinct_tokens(tokenizer, rows)

    runs: dict[str, tuple[float, list[Answer], str]] = {}
    for dtype in args.dtype:
        model = load_model(args.model, dtype=dtype, device=args.device)
        assert isinstance(model, LocalModel)
        start = perf_counter()
        answers = on_engine(model, rows)
        runs[dtype] = seconds, _, _ = perf_counter() - start, answers, model.device
        stats = model.stats
        del model
        print(
            f"engine, {dtype}: {seconds:.2f} s for {len(rows)} requests in {stats.passes} passes\n"
            f"  prompt tokens: {stats.prompt_tokens:,} asked, {distinct:,} distinct, "
            f"{stats.computed_prompt_tokens:,} computed\n"
            f"  other tokens: {stats.generated_tokens:,} generated, "
            f"{stats.computed_tokens - stats.computed_prompt_tokens:,} computed with their drafts",
            flush=True,
        )
        if dtype != "float32" and "float32" in runs:
            print(f"  against the engine in float32: {difference(answers, runs['float32'][1])}")

    for dtype, (seconds, answers, device) in {} if args.no_peer else runs.items():
        module = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype).to(device)
        start = perf_counter()
        expected = [on_peer(module, tokenizer, row) for row in rows]
        peer = perf_counter() - start
        print(f"transformers, {dtype}: {peer:.1f} s; the engine is {peer / seconds:.1f}x as fast")
        print(f"  against the engine: {difference(expected, answers)}", flush=True)
        if dtype != "float32" and "float32" in runs:
            print(f"  against the engine in float32: {difference(expected, runs['float32'][1])}")


if __name__ == "__main__":
    main()
