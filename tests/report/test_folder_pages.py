import csv
import json
import shlex
import shutil

import pytest
from playwright.sync_api import expect
from samples import ROOT
from shown import EGGS, ESCAPE, MARKUP, actor, reasoner

import foreplan as fp
from foreplan.report import benchmark

STORED = ROOT / "tests" / "stored"
TRAINED = STORED / "report-training-1"


def rows_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.fixture
def show(visit, tmp_path):
    def open_folder(folder, **settings):
        fp.write_report(folder, tmp_path / "page.html", **settings)
        return visit(tmp_path / "page.html")

    return open_folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    summary = fp.benchmark(
        "blocksworld", "auto,rap", folder, model=actor(), limit=6, budgets=[4, 8]
    )
    return folder, summary


def test_a_benchmark_has_its_figures_disputes_and_searches(show, run):
    folder, summary = run
    page = show(folder)
    table = page.locator("table").first.locator("tbody tr")
    expect(table).to_have_count(len(summary["methods"]))
    for figures in summary["methods"]:
        row = table.filter(has=page.get_by_text(figures["method"], exact=True))
        expect(row).to_contain_text("{accuracy:.1%} ({low:.0%}-{high:.0%})".format(**figures))
    expect(page.locator("figcaption")).to_contain_text(["By model calls", "By tokens"])
    expect(page.locator("#legend li")).to_have_text(["auto", "rap", "rap (uniform)"])
    for chart in page.locator("figure").all():
        assert chart.locator('[aria-label="dot"] > *').count() == len(summary["methods"])
    chart.locator('[aria-label="dot"] > *').first.hover(force=True)
    expect(chart.locator('[aria-label="tip"]')).to_contain_text("100% at 0 tokens")

    rows = rows_of(folder / "results.jsonl") + rows_of(folder / "controls.jsonl")
    disputed = list(dict.fromkeys(row["id"] for row in rows if not row["correct"]))
    assert 0 < len(disputed) < 6
    assert sorted(page.locator("#problems tbody th").all_inner_texts()) == sorted(disputed)
    page.get_by_label("Which problems").select_option(index=2)
    expect(page.locator("#problems tbody th")).to_have_count(6)

    row = next(row for row in rows if row["method"] == "rap:iterations=8" and row["plan"])
    button = page.get_by_label(f"{row['id']}, {row['method']}: correct")
    button.press("Enter")
    expect(page.locator("dialog .strip button")).to_contain_text(["start", *row["plan"]])
    page.locator("dialog .strip button").last.click()
    expect(page.locator("dialog .call").first).to_contain_text("Judged this step")
    page.get_by_role("dialog").get_by_role("button", name="✓ auto").click()
    expect(page.locator("dialog .note")).to_contain_text("The compiled search")
    page.keyboard.press("Escape")
    expect(button).to_be_focused()


def test_searches_that_do_not_fit_are_one_command_away(show, run, monkeypatch, tmp_path):
    monkeypatch.setattr(benchmark, "MOST_SEARCH_BYTES", 1)
    page = show(folder := shutil.copytree(run[0], tmp_path / "Ann's $(run)"))
    name = page.locator("#problems tbody th").first.inner_text()
    page.locator("#problems button").first.click()
    command = shlex.split(page.locator("dialog .note code").inner_text())
    assert command == ["foreplan", "report", str(folder), f"--problem={name}"]
    page = show(run[0], problem=name)
    page.locator("#problems button").first.click()
    expect(page.locator("dialog canvas")).to_be_visible()


def test_a_run_that_is_still_writing_has_a_page_and_is_left_alone(show, run, tmp_path):
    folder = shutil.copytree(run[0], tmp_path / "going")
    (folder / "summary.json").unlink()
    lines = (folder / "results.jsonl").read_text().splitlines(keepends=True)
    (folder / "results.jsonl").write_text(torn := "".join(lines[:4]) + lines[4][:30])
    expect(show(folder).locator("header")).to_contain_text("Not complete: 4 of 18 rows")
    assert (folder / "results.jsonl").read_text() == torn


def test_stored_runs_still_open(show):
    page = show(STORED / "run-1")
    page.locator("#problems button").first.click()
    expect(page.locator("dialog .note")).to_have_text("This search was not recorded.")
    page = show(STORED / "report-searches-1")
    page.locator("#problems button").first.click()
    page.locator("dialog .strip button").last.click()
    expect(page.locator("dialog .call").first).to_contain_text("Good step?")


def test_a_benchmark_keeps_text_as_text_and_no_cell_is_a_formula(show, tmp_path):
    groups = ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "a;=1", "\n=1", MARKUP + ESCAPE]
    questions = [
        {"id": f"{MARKUP}{at}", "category": group, "question": EGGS, "answer": "31"}
        for at, group in enumerate(groups)
    ]
    (tmp_path / "q.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in questions))
    model, folder = reasoner(), tmp_path / "run"
    model.name = MARKUP
    fp.benchmark("gsm8k", "cot,sc", folder, data=tmp_path / "q.jsonl", model=model, seeds=[0, 1])
    with open(folder / "summary.csv", newline="") as file:
        cells = {cell for row in csv.DictReader(file) for cell in row["group"].split(";")}
    assert len(cells) > 5 and not any(cell.lstrip()[:1] in tuple("=+-@") for cell in cells)
    page = show(folder)
    expect(page.locator("header")).to_contain_text(MARKUP)
    expect(page.locator("main")).to_contain_text(MARKUP + "\\x1b[2J")
    page.get_by_label("Which problems").select_option(index=2)
    page.locator("#problems button").first.click()
    expect(page.locator("dialog h2")).to_have_text(f"{MARKUP}0")
    expect(page.locator("dialog header")).to_contain_text("Expected: 31")


def copy_of_training(folder, **changes):
    shutil.copytree(TRAINED, folder)
    settings = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(json.dumps(settings | changes))
    return folder


def test_training_runs_stand_side_by_side(show, tmp_path):
    copy_of_training(tmp_path / "all" / "wmact" / "0")
    copy_of_training(tmp_path / "all" / "wmact" / "1", seed=1, versions=[{"torch": "3"}])
    copy_of_training(tmp_path / "all" / "long", turns=30)
    going = copy_of_training(tmp_path / "all" / "going", algo=MARKUP)
    for name in ("summary.json", "samples.jsonl"):
        (going / name).unlink()
    page = show(tmp_path / "all")
    kinds = [f"{MARKUP}, turns=8", "wmact, turns=30", "wmact, turns=8"]
    expect(page.locator("#legend li")).to_have_text(kinds)
    rate = json.loads((TRAINED / "summary.json").read_text())["multi_turn_success"]
    expect(page.locator("#runs tbody tr")).to_contain_text(["not finished", *[f"{rate:.1%}"] * 3])
    expect(page.locator("figcaption")).to_contain_text(["single turn", "several", "Turn limit", ""])
    dots = page.locator("figure").first.locator('[aria-label="dot"] > *')
    expect(dots).to_have_count(4 * len(metrics := rows_of(TRAINED / "metrics.jsonl")))
    page.get_by_role("checkbox", name="long").uncheck()
    expect(dots).to_have_count(3 * len(metrics))
    page.get_by_label("Against").select_option("seconds")
    page.get_by_label("Fourth chart").select_option("entropy")
    expect(page.locator("figure").last).to_contain_text("entropy")


def test_each_environment_has_its_own_curves_and_each_rate_its_interval(show, tmp_path):
    copy_of_training(tmp_path / "all" / "a")
    copy_of_training(tmp_path / "all" / "b", algo="multi-turn")
    taxi = copy_of_training(tmp_path / "all" / "c", environment="taxi", turns=6)
    summary = json.loads((taxi / "summary.json").read_text())
    summary |= {"single_turn_success": 0.5, "test_levels": 100}
    (taxi / "summary.json").write_text(json.dumps(summary))
    page = show(tmp_path / "all")
    expect(page.locator("#runs tbody tr").last).to_contain_text("50.0% (40%-60%)")
    expect(page.locator("#legend li")).to_have_text(["wmact", "multi-turn"])
    page.get_by_label("Environment").select_option("taxi")
    expect(page.locator("#legend li")).to_have_text(["wmact"])
    dots = page.locator("figure").first.locator('[aria-label="dot"] > *')
    expect(dots).to_have_count(len(rows_of(TRAINED / "metrics.jsonl")))


def test_links_and_other_programs_folders_are_no_runs(show, tmp_path):
    folder = copy_of_training(tmp_path / "all" / "real").parent
    copy_of_training(folder / "foreign", kind="classifier", version=None)
    (folder / "latest").symlink_to("real")
    (folder / "loop").symlink_to(".")
    (folder / "unreachable").symlink_to("x" * 300)
    expect(show(folder).locator("#runs label")).to_have_text(["real"])
    with pytest.raises(fp.InputError, match="no such folder"):
        show(folder / "unreachable")


def test_an_episode_plays_back(show):
    page = show(TRAINED)
    sample, picture = rows_of(TRAINED / "samples.jsonl")[1], page.locator("#scene > svg")
    page.locator("#episode").select_option(index=1)
    expect(picture).to_have_attribute("aria-label", "\n".join(sample["start"]))
    assert page.locator("#turns .reply").all_text_contents() == [
        t["reply"] for t in sample["turns"]
    ]
    steps = [step for turn in sample["turns"] for step in turn["steps"]]
    for step in steps[:-1]:
        page.get_by_role("slider").press("ArrowRight")
        expect(picture).to_have_attribute("aria-label", "\n".join(step["picture"]))
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#time")).to_contain_text("★ Solved")
