"""WMAct's four-row ablation on the three games, with tiny models.

    python benchmarks/ablation.py runs/ablation --plot docs/ablation.png

Each run takes one core. The same command resumes.
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import foreplan as fp

ROWS = {
    "Entire plan": {"algo": "entire-plan"},
    "+ interaction": {"algo": "multi-turn"},
    "+ rescaling": {"algo": "multi-turn", "rescale": True},
    "+ annealing (WMAct)": {"algo": "wmact"},
}
SHARED = {"checks": 10, "test_levels": 1000}
# Longer plans make dearer episodes, so these two think no thoughts and play fewer.
LONGER = {
    "thinking": False,
    "iterations": 250,
    "episodes": 192,
    "anneal_every": 25,
    "learning_rate": 1e-3,
}
GAMES = {
    "maze": (range(3), {}),
    "sokoban": (range(1), LONGER | {"warm_start": 800, "turns": 4}),
    "taxi": (range(1), LONGER | {"warm_start": 75, "turns": 6}),
}
SINGLE, MULTI = "single_turn_success", "multi_turn_success"


def folder_of(out, game, row, seed):
    return (
        out
        / game
        / "-".join([*map(str, ROWS[row].values()), str(seed)]).replace("True", "rescaled")
    )


def run(out, game, row, seed):
    if not ((folder := folder_of(out, game, row, seed)) / "summary.json").exists():
        summary = fp.train(game, folder, seed=seed, **SHARED | GAMES[game][1] | ROWS[row])
        print(f"{folder}: {summary[SINGLE]:.1%} in {summary['seconds']:.0f} s", flush=True)


def percent(rates, name):
    values = [100 * one[name] for one in rates]
    spread = f" ({min(values):.0f}-{max(values):.0f})" if len(set(values)) > 1 else ""
    return f"{fmean(values):.1f}{spread}"


def table(out, game):
    runs = {
        row: [
            json.loads((folder_of(out, game, row, seed) / "summary.json").read_text())
            for seed in GAMES[game][0]
        ]
        for row in ROWS
    }
    first = runs["Entire plan"]
    harder = list(first[0]["harder"])
    lines = [[game, "Single-turn %", "Multi-turn %", *harder], ["---"] * (3 + len(harder))]
    for label, name in (("Untrained", "untrained"), ("Warm start", "warm_start")):
        rates = [one[name] for one in first]
        lines.append([label, percent(rates, SINGLE), percent(rates, MULTI), *[""] * len(harder)])
    for row, some in runs.items():
        beyond = [percent([one["harder"][name] for one in some], SINGLE) for name in harder]
        lines.append([row, percent(some, SINGLE), percent(some, MULTI), *beyond])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(out, games, path):
    from matplotlib.figure import Figure

    figure = Figure((3.6 * len(games), 5.6), layout="constrained")
    axes = figure.subplots(2, len(games), squeeze=False, sharey=True, sharex="col")
    for column, game in zip(axes.T, games, strict=True):
        for row, style in zip(ROWS, (":", "--", "-.", "-"), strict=True):
            files = [folder_of(out, game, row, seed) / "metrics.jsonl" for seed in GAMES[game][0]]
            checks = list(
                zip(*[map(json.loads, f.read_text().splitlines()) for f in files], strict=True)
            )
            episodes = [check[0]["episodes"] / 1000 for check in checks]
            for axis, name in zip(column, (SINGLE, MULTI), strict=True):
                means = [100 * fmean(one[name] for one in check) for check in checks]
                axis.plot(episodes, means, style, label=row)
                axis.set_ylim(0, 100)
                axis.grid(True, alpha=0.3)
        column[0].set_title(game.capitalize())
        column[1].set_xlabel("thousands of episodes")
    axes[0, 0].set_ylabel("single-turn success, %")
    axes[1, 0].set_ylabel("multi-turn success, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--games", nargs="+", default=list(GAMES), choices=list(GAMES))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    jobs = [(g, row, seed) for g in given.games for seed in GAMES[g][0] for row in ROWS]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for future in [pool.submit(run, given.out, *job) for job in jobs]:
            future.result()
    print(*[table(given.out, game) for game in given.games], sep="\n\n")
    plot(given.out, given.games, given.plot or given.out / "ablation.png")
