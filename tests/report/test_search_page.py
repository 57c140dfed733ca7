import re
from random import Random

import pytest
from IPython.core.formatters import DisplayFormatter
from naive import tool, tool_task
from playwright.sync_api import expect
from samples import ROOT, ferry, sussman
from scripted import Scripted
from shown import EGGS, ESCAPE, MARKUP, actor, reasoner

import foreplan as fp
from foreplan.tasks.games.levels import GAMES


@pytest.fixture
def show(visit, tmp_path):
    def open_result(result):
        fp.write_report(result, tmp_path / "search.html")
        return visit(tmp_path / "search.html")

    return open_result


@pytest.fixture(scope="module")
def rap():
    return fp.solve(sussman(), "rap", model=actor(), iterations=30, record=True)


def part(page, name):
    return page.locator(f'[data-part="{name}"]')


def heading(page):
    return page.locator("aside h3")


def steps_shown(page):
    return int(
        re.search(r"([\d,]+) steps? shown", part(page, "size").inner_text())[1].replace(",", "")
    )


def pixels(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_a_state_shows_its_picture_change_rewards_and_prompt(show, rap):
    page = show(rap)
    expect(page.locator("header")).to_contain_text("A plan of 6 steps and cost 6, verified")
    expect(part(page, "path").get_by_role("button")).to_contain_text(["start", *rap.plan])
    page.get_by_role("button", name="1. (unstack c a)").click()
    aside, edge = page.locator("aside"), rap.search["edges"][rap.search["path"][0]]
    pictures = [one.get_attribute("aria-label") for one in aside.get_by_role("img").all()]
    assert pictures == ["a under c; b", "a; b; c in the hand"]
    assert set(aside.locator(".added").all_inner_texts()) == {"+(holding c)", "+(clear a)"}
    figures = dict(row.split("\t") for row in aside.locator("table").first.inner_text().split("\n"))
    assert figures.pop("Predicted by") == "rules, confidence 100%"
    wanted = {f"· {name.replace('_', '-')}": value for name, value in edge["rewards"].items()}
    wanted |= {name.title(): edge[name] for name in ("visits", "value", "reward")}
    assert {name: float(text) for name, text in figures.items()} == pytest.approx(wanted, rel=0.01)

    fp.solve(sussman(), "rap", model=(model := actor()), iterations=1)
    prompt = next(r.prompt for r in model.asked if "Step: unstack block C" in r.prompt.question)
    call = aside.locator(".call").first
    call.get_by_text("earlier turns").click()
    turns = [prompt.instruction, *sum(prompt.examples, ()), prompt.question, prompt.reply]
    expect(call.locator(".said pre")).to_have_count(len(turns))
    assert call.locator(".said pre").all_text_contents() == turns


def test_the_mouse_selects_folds_pans_and_zooms(show, rap):
    page = show(rap)
    box = page.locator("canvas").bounding_box()
    x, y = box["x"] + 190, box["y"] + 32  # The second box of the top row.
    page.mouse.click(x, y)
    expect(heading(page)).to_have_text(rap.plan[0])
    everything = steps_shown(page)
    page.mouse.dblclick(x, y)
    assert steps_shown(page) < everything
    page.mouse.dblclick(x, y)
    assert steps_shown(page) == everything

    page.mouse.down()
    page.mouse.move(x + 170, y + 200, steps=3)
    page.mouse.up()
    page.evaluate("new Promise(done => setTimeout(done))")  # D3 swallows clicks until then.
    page.mouse.click(x + 30, y + 200)
    expect(heading(page)).to_have_text("start")
    before = pixels(page)
    page.mouse.move(x + 170, y + 200)
    page.mouse.wheel(0, -300)
    page.wait_for_function("old => document.querySelector('canvas').toDataURL() != old", arg=before)
    page.mouse.click(x + 170, y + 200)
    expect(heading(page)).to_have_text(rap.plan[0])


def test_the_keyboard_reaches_every_state(show):
    result = fp.solve(ferry(), "bfs", record=True)
    page = show(result)
    page.keyboard.press("/")
    page.keyboard.type("LAND van")
    expect(heading(page)).to_contain_text("(land van")
    page.keyboard.press("Enter")
    expect(part(page, "found")).to_contain_text("2 of")
    for _ in range(9):
        if page.locator("canvas:focus").count() == 0:
            page.keyboard.press("Tab")
    page.keyboard.press("Home")
    for step in result.plan:
        page.keyboard.press("ArrowRight")
        expect(heading(page)).to_have_text(step)
    expect(part(page, "spoken")).to_contain_text("goal")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    firsts = {edge["action"] for edge in result.search["edges"] if edge["source"] == 0}
    for _ in range(len(firsts)):
        firsts.remove(heading(page).inner_text())
        page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    assert steps_shown(page) == 0


def test_the_slider_replays_each_iteration(show, rap):
    page, search = show(rap), rap.search
    for number, iteration in enumerate(search["iterations"][:-1], 1):
        part(page, "slider").fill(str(number))
        expect(heading(page)).to_have_text(search["edges"][iteration["path"][-1]]["action"])
        page.get_by_role("button", name="1. (unstack c a)").click()
        so_far = sum(search["path"][0] in one["path"] for one in search["iterations"][:number])
        expect(page.get_by_role("row", name="Visits")).to_have_text(f"Visits{so_far}")
    page.get_by_role("button", name="Play").click()
    last = len(search["iterations"])
    expect(part(page, "time")).to_have_text(f"Iteration {last} of {last}")
    expect(part(page, "play")).to_have_text("Play")


def test_the_merged_graph_draws_each_state_once(show):
    result = fp.solve(ferry(), "bfs", record=True)
    page = show(result)
    page.get_by_label("Untried steps").uncheck()
    assert steps_shown(page) == sum("tried" in edge for edge in result.search["edges"])
    page.get_by_role("button", name="seen before").click()
    page.get_by_role("button", name="Go to").last.click()
    expect(page.locator("aside")).to_contain_text("Also reached by")
    page.get_by_label("Merged graph").check()
    assert steps_shown(page) == len(result.search["nodes"]) - 1


def test_unusable_replies_and_dead_ends_can_be_found(show):
    page = show(fp.ask(EGGS, reasoner(), record=True))
    page.get_by_role("button", name="unusable reply").click()
    page.locator(".call:not([open]) > summary").evaluate_all("all => all.forEach(s => s.click())")
    expect(page.locator(".spoilt pre").first).to_have_text("Who knows")
    task = tool_task(["a"], ["b"], tool("trap", ["a"], ["x"], ["a"]), tool("go", ["a"], ["b"]))
    page = show(fp.solve(task, "gats", record=True))
    page.get_by_role("button", name="dead end (1)").click()
    expect(heading(page)).to_have_text("(trap)")


@pytest.mark.parametrize("game", ["maze", "sokoban", "taxi"])
def test_a_grid_is_drawn(show, game):
    level = GAMES[game](Random(0))
    picture = show(fp.solve(level, record=True)).locator("aside .scene > svg")
    rows = level.picture(level.start())
    assert picture.get_attribute("aria-label") == "\n".join(rows)
    assert picture.locator("rect").count() == sum(map(len, rows))
    assert picture.locator(".actor").count() == 1


def test_each_kind_of_search_can_be_walked(show):
    results = [fp.solve(sussman(), m, model=actor(), record=True) for m in ("auto", "sc", "react")]
    results += [fp.solve(sussman(), "lats", model=actor(), record=True, iterations=2)]
    results += [fp.solve(sussman(), "rap", model=actor(), record=True, world="model")]
    results += [
        fp.solve(sussman(), "bfs", record=5),
        fp.ask(EGGS, reasoner(), method="sc", record=True),
    ]
    results += [fp.solve(tool_task([], ["g"], tool("idle", [], ["x"])), record=True)]
    adl = fp.load_problem(*[ROOT / "examples" / name for name in ("house.pddl", "tidy.pddl")])
    expect(show(fp.solve(adl, record=True)).locator("aside")).to_contain_text("(forall (?t")
    for result in results:
        page = show(result)
        page.get_by_label("Find a step").fill("t")
        names = part(page, "find").evaluate("""find => Array.from({length: 12}, () => {
            find.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
            return document.querySelector("aside h3").textContent;
        })""")
        assert set(names) <= {"start", *[edge["action"] for edge in result.search["edges"]]}
        assert len(set(names)) > 1 or not result.search["edges"]


class Counting:
    """Strings of digits. The goal is the last of its length."""

    def __init__(self, branches, length):
        self.branches, self.length, self.start = branches, length, ()

    def actions(self, state):
        return [f"digit {digit}" for digit in range(self.branches)]

    def step(self, state, action):
        return (*state, int(action[6:]))

    def goal(self, state):
        return state == (self.branches - 1,) * self.length


def test_a_large_search_opens_folded_and_finds_what_is_hidden(show):
    page = show(fp.solve(Counting(10, 4), record=True))
    assert steps_shown(page) < 400
    page.get_by_label("Find a step").fill("(7, 3, 1, 4)")
    expect(part(page, "found")).to_have_text("1 of 1")
    expect(page.locator("aside pre").first).to_have_text("(7, 3, 1, 4)")
    page.get_by_role("button", name="Unfold all").click()
    assert steps_shown(page) == 11_110
    page.get_by_role("button", name="Fold to path").click()
    assert steps_shown(page) == 40


def test_text_stays_text(show):
    odd = f"{MARKUP}{ESCAPE}\u202e"
    seen = f"{MARKUP}\\x1b[2J\\u202e"
    page = show(
        fp.ask(f"{odd}\ud800 How many?", reasoner(noise=MARKUP.replace("1", "")), record=True)
    )
    expect(page.locator("h1")).to_contain_text(seen)
    expect(page.locator("aside pre").first).to_contain_text(seen)
    page.get_by_label("Find a step").fill("alert()")
    page.locator(".call:not([open]) > summary").evaluate_all("all => all.forEach(s => s.click())")
    expect(page.locator(".spoilt pre").first).to_have_text(MARKUP.replace("1", ""))

    class Odd(Counting):
        legend = {"<": odd}  # noqa: RUF012
        actions = staticmethod(lambda state: [odd])
        step = staticmethod(lambda state, action: (0,))
        picture = staticmethod(lambda state: ["<b>"])

    page = show(fp.solve(Odd(1, 1), record=True))
    part(page, "path").get_by_role("button").last.click()
    expect(heading(page)).to_have_text(seen)
    expect(page.locator(".legend")).to_contain_text(seen)
    page = show(fp.solve(tool_task([], [MARKUP], tool(MARKUP, [], [MARKUP])), record=True))
    page.locator("canvas").press("End")
    expect(page.locator(".added").first).to_have_text(f"+({MARKUP})")


def test_the_theme_follows_the_system_and_the_button(show, rap):
    page = show(rap)
    page.set_viewport_size({"width": 400, "height": 800})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    dark = pixels(page)
    page.get_by_role("button", name="Theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert pixels(page) != dark
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_notebook_shows_the_short_form_and_a_recorded_search(visit, tmp_path):
    task = tool_task([], ["g"], tool(MARKUP, [], ["g"]))
    results = fp.solve(task), fp.ask(EGGS, reasoner()), fp.solve(task, record=True)
    cells = [DisplayFormatter().format(result)[0]["text/html"] for result in results]
    assert len(cells[0]) < 1000
    (tmp_path / "cells.html").write_text(f'<meta charset="utf-8">{"".join(cells)}')
    page = visit(tmp_path / "cells.html")
    expect(page.locator("li").first).to_have_text(f"({MARKUP})")
    expect(page.locator("body")).to_contain_text(f"Answer: {results[1].answer} (the model's")
    frame = page.frame_locator("iframe")
    frame.locator("canvas").press("End")
    expect(frame.locator("aside h3")).to_have_text(f"({MARKUP})")


def test_a_drafted_step_shows_the_call_that_drafted_it(show):
    model = Scripted(rate=lambda prompt, text: 0.0 if "adds live" in text else -9.0)
    result = fp.solve(fp.load_problem(ROOT / "examples" / "release.json"), model=model, record=True)
    page = show(result)
    page.get_by_role("button", name="(deploy web)").click()
    expect(page.get_by_role("row", name="Predicted by")).to_contain_text("model, confidence 50%")
    expect(page.locator(".call")).to_contain_text("Tool: deploy")
    page.locator("canvas").press("End")
    expect(page.locator("aside .tag.warn")).to_have_text(["★ goal", "a predicted state"])
    page.locator("canvas").press("Home")
    expect(page.locator("aside .tag")).to_have_count(0)


def test_a_goal_with_an_equality_is_shown_as_met(show):
    domain = "(define (domain d) (:predicates (p)) (:action go :effect (p)))"
    problem = "(define (problem x) (:domain d) (:objects a) (:init) (:goal (and (p) (= a a))))"
    page = show(fp.solve(fp.parse_problem(domain, problem), record=True))
    page.locator("canvas").press("End")
    expect(page.locator("aside")).to_contain_text("1 of 1 met")
    expect(page.locator("aside")).to_contain_text("(= a a)")
    expect(page.locator("aside .tag.good")).to_have_text("★ goal")
