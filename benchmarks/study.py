"""A controlled study with a SCRIPTED model that errs on each step at a set rate.

    python benchmarks/study.py

A problem is five additions in a row. On each step the model errs with the set probability: half
of the time it passes over the step, and half of the time it slips in the sum. Its verdict on a
sub-question is wrong with the same probability. A token is a word.
"""

import argparse
import re
from random import Random
from statistics import fmean

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Reply, Score

STEPS = 5
METHODS = {
    "cot": {"method": "cot"},
    "ltm": {"method": "ltm"},
    "sc, 10": {"method": "sc"},
    "ltm-sc, 10": {"method": "ltm-sc"},
    "tot-bfs": {"method": "tot-bfs"},
    "tot-dfs": {"method": "tot-dfs"},
    "rap, 1": {"iterations": 1},
    "rap, 3": {"iterations": 3},
    "rap, 10": {},
    "rap, 10, best": {"pick": "best"},
}


class Erring(fp.LanguageModel):
    name = "scripted"

    def __init__(self, rate, slips, true_judge=False):
        self.rate, self.slips, self.true_judge = rate, slips, true_judge

    def answer(self, requests, deadline=NEVER):
        return [self.judge(r) if isinstance(r, Score) else self.write(r) for r in requests]

    def judge(self, request):
        """The same question always gets the same verdict, as from a real model."""
        case = request.prompt.question
        *before, new = [0, *map(int, re.findall(r"after step (\d+)", case))] + [STEPS + 1] * (
            "Finally" in case
        )
        wrong = not self.true_judge and Random(case).random() < self.rate
        yes = (new == before[-1] + 1) != wrong
        return Reply(logprobs=(-0.1, -2.3) if yes else (-2.3, -0.1))

    def write(self, request):
        prompt = request.prompt
        numbers = [int(n) for n in re.findall(r"\d+", prompt.question)]
        seed = request.seed if request.temperature else 0
        texts = [
            self.one(prompt, numbers, Random(f"{prompt.question} {prompt.reply} {seed} {n}"))
            for n in range(request.n)
        ]
        return Reply(tuple(texts), generated_tokens=sum(len(text.split()) for text in texts))

    def one(self, prompt, numbers, random):
        def passed_over():
            return random.random() < self.rate / 2

        def add(total, step):
            slip = random.choice(self.slips) if random.random() < self.rate / 2 else 0
            return total + numbers[step] + slip

        if prompt.reply == "Solution:" or prompt.instruction.startswith("Do not solve"):
            steps = [step for step in range(1, STEPS + 1) if not passed_over()]
            if prompt.reply != "Solution:":
                return "\n".join(f"What is it after step {step}?" for step in steps)
            total, text = numbers[0], ""
            for step in steps:
                text += f" {total} + {numbers[step]} = {(total := add(total, step))}."
            return f"{text} The answer is {total}."
        last = int(([0, *re.findall(r"after step (\d+)", prompt.reply)])[-1])
        if prompt.reply.splitlines()[-1].startswith("Q"):
            step = last + 1
            while step <= STEPS and passed_over():
                step += 1
            return f" What is it after step {step}?" if step <= STEPS else " Finally"
        total = int([numbers[0], *re.findall(r"answer is (\d+)", prompt.reply)][-1])
        if "Finally" in prompt.reply:
            return f" The answer is {total}."
        return f" {total} + {numbers[last]} = {(total := add(total, last))}. The answer is {total}."


def problems(count):
    random = Random(0)
    for _ in range(count):
        start, *added = [random.randint(20, 99) for _ in range(STEPS + 1)]
        text = f"Start with {start}. {' '.join(f'Add {n}.' for n in added)} What is the total?"
        yield text, str(start + sum(added))


def measure(model, count, **options):
    """Accuracy, and the mean calls and generated tokens."""
    found = [
        (fp.ask(text, model, seed=n, **options), right)
        for n, (text, right) in enumerate(problems(count))
    ]
    return (
        fmean(answer.answer == right for answer, right in found),
        fmean(answer.llm_calls for answer, _ in found),
        fmean(answer.generated_tokens for answer, _ in found),
    )


def table(title, rates, slips, count):
    columns = []
    for rate in rates:
        model = Erring(rate, slips)
        column = {name: measure(model, count, **options) for name, options in METHODS.items()}
        column["rap, 10, with a true judge"] = measure(Erring(rate, slips, true_judge=True), count)
        _, calls, tokens = column["rap, 3"]
        for name, samples in ("calls", calls), ("tokens", tokens / column["cot"][2]):
            column[f"sc, {name} of rap 3"] = measure(
                model, count, method="sc", samples=round(samples)
            )
        columns.append(column)
    print(f"\n{title}: accuracy % (calls)\n")
    print("| Error rate |", *[f"{rate:.0%} |" for rate in rates])
    print("|---" * (len(rates) + 1) + "|")
    for name in columns[0]:
        print(
            f"| {name} |", *[f"{100 * one[name][0]:.0f} ({one[name][1]:.0f}) |" for one in columns]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=200)
    count = parser.parse_args().problems
    table("Slips scatter", (0.05, 0.1, 0.2, 0.3, 0.5), [n for n in range(-9, 10) if n], count)
    table("Slips agree (always one too many)", (0.1, 0.3, 0.5), [1], count)
