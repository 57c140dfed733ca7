"""Whole RAP runs on the engine, beside the same requests on plain transformers, one at a time.

python benchmarks/reasoning.py --data DATA speed
python benchmarks/reasoning.py --data DATA memory
"""

import argparse
import resource
import tempfile
from pathlib import Path
from time import perf_counter

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Score
from foreplan.engine.text import Text


class Recorder(fp.LanguageModel):
    def __init__(self, model):
        self.model, self.name, self.worker, self.requests = model, model.name, model.worker, []

    def answer(self, requests, deadline=NEVER):
        self.requests += requests
        return self.model.answer(requests, deadline)


class Plain:
    """As a careful user would: a request's samples in one batch, and few logits."""

    def __init__(self, name, dtype):
        self.module = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.text = Text(self.tokenizer)
        self.generated = 0

    @torch.inference_mode()
    def answer(self, request):
        if not isinstance(request, Score):
            return self.generate(request)
        sequences, start = self.text.encode_choices(request.prompt, request.continuations)
        # Choices of one token each can all be read from one pass.
        for tokens in {tuple(tokens[:-1]) for tokens in sequences}:
            keep = len(tokens) - start + 1
            self.module(
                torch.tensor([tokens]), use_cache=False, logits_to_keep=keep
            ).logits.log_softmax(-1)
        return None

    def generate(self, request):
        prompt = torch.tensor([self.text.encode(request.prompt)])
        start, ended = prompt.shape[1], set()

        def stopped(ids, scores, **_):
            self.generated += len(ids) - len(ended)
            for row, text in enumerate(self.tokenizer.batch_decode(ids[:, start:])):
                if any(stop in text for stop in (*request.stop, self.tokenizer.eos_token)):
                    ended.add(row)
            return torch.tensor([row in ended for row in range(len(ids))])

        sampling = {
            "temperature": request.temperature,
            "top_k": 0,
            "num_return_sequences": request.n,
        }
        return self.module.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=request.max_tokens,
            stopping_criteria=[stopped],
            do_sample=request.temperature > 0,
            **(sampling if request.temperature else {}),
        )


def speed(given):
    for suite in given.suites:
        model = fp.load_model(given.model, dtype=given.dtype)
        recorder = Recorder(model)
        with tempfile.TemporaryDirectory() as folder:

            def run(name, suite=suite, recorder=recorder, folder=folder, **more):
                started = perf_counter()
                fp.benchmark(
                    suite, "rap", f"{folder}/{name}", model=recorder, data=given.data,
                    limit=given.limit, iterations=given.iterations, cache=f"{folder}/calls", **more,
                )  # fmt: skip
                return perf_counter() - started

            ours, search = run("live"), run("replayed", replay=True)
        stats = model.stats
        print(
            f"{suite}, {model.dtype}: {ours:.1f} s for {len(recorder.requests):,} requests in "
            f"{stats.passes:,} passes\n"
            f"  all but the model: {search:.2f} s ({search / ours:.1%})\n"
            f"  {stats.prompt_tokens:,} prompt tokens asked, {stats.computed_prompt_tokens:,} "
            f"computed, {stats.generated_tokens:,} generated",
            flush=True,
        )
        if given.no_peer:
            continue
        plain = Plain(given.model, model.dtype)
        torch.manual_seed(0)
        started = perf_counter()
        for request in recorder.requests:
            plain.answer(request)
        peer = perf_counter() - started
        print(
            f"  transformers: {peer:.1f} s, {plain.generated:,} generated: {peer / ours:.1f}x",
            flush=True,
        )


def memory(given):
    """The process's peak memory as a run goes on, with the engine's pool capped."""
    marks = [1000, 750, 500, 250, 100]

    def report(state):
        if marks and state.done >= marks[-1]:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(f"after {marks.pop():,} problems: {peak:,} MB", flush=True)

    model = fp.load_model(given.model, dtype=given.dtype, memory="256MB")
    with tempfile.TemporaryDirectory() as folder:
        method = "rap:iterations=1:max_depth=2:proposals=1"
        fp.benchmark("logic", method, folder, model=model, limit=1000, progress=report)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--suites", nargs="+", default=["gsm8k", "prontoqa"])
    parser.add_argument("--limit", type=int, default=4)
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--no-peer", action="store_true", help="skip the peer, which takes minutes")
    given = parser.parse_args()
    {"speed": speed, "memory": memory}[given.part](given)
