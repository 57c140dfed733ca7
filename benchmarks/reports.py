"""How fast a large search's page opens and moves, and what recording costs.

python benchmarks/reports.py pages
python benchmarks/reports.py recording [--model SPEC]
python benchmarks/reports.py screenshot [--model SPEC]
"""

import argparse
import gc
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median, quantiles
from time import perf_counter

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Reply
from foreplan.tasks.blocksworld.problems import from_towers

STATES = 10_000
SUSSMAN = from_towers("Sussman's anomaly", ["ac", "b"], [("on", "a", "b"), ("on", "b", "c")])
EGGS = "Ann has 3 boxes of 12 eggs. She breaks 5. How many are left?"
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"

# Milliseconds from an action to the frame after the one that shows it.
TIMED = """async () => {{
    const began = performance.now();
    {};
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}}""".format
# The time between frames, while each frame has a turn of the wheel or a move of a drag.
FRAMES = """async (gesture) => {
    const canvas = document.querySelector("canvas"), times = [];
    const send = (Kind, name, more) => canvas.dispatchEvent(
        new Kind(name, {bubbles: true, view: window, clientX: 600, clientY: 400, ...more}));
    if (gesture === "pan") send(MouseEvent, "mousedown");
    for (let frame = 0; frame <= 120; frame++) {
        if (gesture === "pan") send(MouseEvent, "mousemove", {clientY: 400 - 2 * frame});
        else send(WheelEvent, "wheel", {deltaY: frame < 60 ? -95 : 95});
        times.push(await new Promise(requestAnimationFrame));
    }
    send(MouseEvent, "mouseup");
    return times.slice(1).map((time, at) => time - times[at]);
}"""
PART = "document.querySelector('[data-part={}]')".format
TYPE = "const box = {}; box.value = {!r}; box.dispatchEvent(new Event('input'))".format


class Dice(fp.LanguageModel):
    """Random scores for the real prompts: a real model would need hours for such a search."""

    name = "dice"

    def __init__(self):
        self.random, self.characters = Random(0), 0

    def answer(self, requests, deadline=NEVER):
        self.characters += sum(len(request.prompt.plain()) for request in requests)
        return [
            Reply(logprobs=tuple(-self.random.random() for _ in request.continuations))
            for request in requests
        ]


class Tape(fp.LanguageModel):
    """Asks the model the first time, and after a rewind repeats its replies at no cost."""

    name = "tape"

    def __init__(self, model):
        self.model, self.batches, self.at = model, [], 0

    def answer(self, requests, deadline=NEVER):
        if self.at == len(self.batches):
            self.batches.append(self.model.answer(requests, deadline))
        self.at += 1
        return list(self.batches[self.at - 1])


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=FLAGS.split())


def timed(action, *arguments, **settings):
    began = perf_counter()
    return action(*arguments, **settings), perf_counter() - began


def pages(folder):
    goal = [("on", above, below) for above, below in zip("aebfc", "ebfcg", strict=True)]
    blocks, dice = from_towers("seven blocks", ["abcd", "efg"], goal), Dice()
    searches = {
        "bfs": fp.solve(blocks, "bfs", record=True),
        "rap": fp.solve(blocks, "rap", model=dice, iterations=3200, record=True),
    }
    stored = sum(len(text) for *_, text in searches["rap"].search["lines"])
    print(f"rap's prompts: {dice.characters:,} characters, of which {stored:,} are stored")
    with chromium() as browser:
        for name, result in searches.items():
            search, path = result.search, folder / f"{name}.html"
            assert len(search["nodes"]) >= STATES and not search["edges_left_out"]
            _, seconds = timed(fp.write_report, result, path)
            sizes = ", ".join(
                f"{len(search[part]):,} {part}" for part in ("nodes", "edges", "calls")
            )
            print(
                f"{name}: {sizes}; {path.stat().st_size / 1e6:.1f} MB, written in {seconds:.2f} s"
            )
            measure(browser, path)


def measure(browser, path):
    opening, page = [], None
    for _ in range(5):
        page and page.close()
        page = browser.new_page(viewport={"width": 1400, "height": 860})
        began = perf_counter()
        page.goto(path.as_uri())
        page.evaluate(TIMED(""))
        opening.append(perf_counter() - began)
    print(f"  opens in {median(opening):.2f} s (median of 5; at most {max(opening):.2f})")
    print(f"  unfold all: {page.evaluate(TIMED(PART('unfold') + '.click()')):.0f} ms")
    for gesture in ("zoom", "pan"):
        frames = page.evaluate(FRAMES, gesture)
        usual, slow = median(frames), quantiles(frames, n=20)[-1]
        print(f"  {gesture}, all unfolded: {usual:.1f} ms a frame, 95th percentile {slow:.1f}")
    for name, part, value in ("find", "find", "(on g a)"), ("replay", "slider", "1000"):
        print(f"  {name}: {page.evaluate(TIMED(TYPE(PART(part), value))):.0f} ms")
    page.close()


def recording(spec):
    """The cost is far below a real run's noise, so it is also timed on that run's own replies."""
    searches = {
        "plan": lambda model, record: fp.solve(SUSSMAN, "rap", model=model, record=record),
        "question": lambda model, record: fp.ask(
            EGGS, model, iterations=2, max_depth=2, samples=2, proposals=2, record=record
        ),
    }
    fp.load_model(spec).score("Warm", [" up"])
    for name, search in searches.items():
        real, taped = {False: [], True: []}, {False: [], True: []}
        for record in (True, False, False, True) * 2:
            tape = Tape(fp.load_model(spec))  # Anew, so that no run finds the last one's prefixes.
            gc.collect()
            result, seconds = timed(search, tape, record)
            real[record].append(seconds)
        for record in (False, True) * 100:
            tape.at = 0
            taped[record].append(timed(search, tape, record)[1])
        cost = median(taped[True]) - median(taped[False])
        off, on = (", ".join(f"{s:.2f}" for s in real[record]) for record in (False, True))
        print(f"{name}: {result.llm_calls} calls; {off} s without recording, {on} s with it")
        print(f"  on its own replies: {1000 * cost:.2f} ms more, {cost / min(real[False]):.3%}")


def screenshot(spec, folder):
    """The picture in the README."""
    result = fp.solve(SUSSMAN, "rap", model=spec, iterations=20, record=True)
    fp.write_report(result, path := folder / "search.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1580, "height": 1040})
        page.goto(path.as_uri())
        page.locator(".strip button").nth(4).click()
        page.screenshot(path=Path(__file__).parents[1] / "docs" / "search.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["pages", "recording", "screenshot"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.what == "pages":
            pages(Path(scratch))
        elif given.what == "recording":
            recording(given.model)
        else:
            screenshot(given.model, Path(scratch))
