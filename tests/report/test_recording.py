import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import tool, tool_task
from samples import BACKUP, ROOT, ferry, sussman
from scripted import Scripted
from shown import EGGS, MARKUP, actor, rate, reasoner

import foreplan as fp
from foreplan.core.model import Chat
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS
from foreplan.methods.transcript import Transcript
from foreplan.tasks.blocksworld.problems import random_problem
from foreplan.tasks.games.levels import GAMES


def turns(lines, last):
    found, text = [], []
    while last >= 0:
        last, role, line = lines[last]
        text.insert(0, line)
        if role:
            found.insert(0, (role, "\n".join(text)))
            text = []
    return found


def turns_of(prompt):
    if isinstance(prompt, str):
        return [("text", prompt)]
    pairs = (*prompt.examples, (prompt.question, prompt.reply))
    said = [turn for pair in pairs for turn in zip(("user", "assistant"), pair, strict=True)]
    return [("system", prompt.instruction)] * bool(prompt.instruction) + said


def check_shape(search):
    nodes, edges = search["nodes"], search["edges"]
    for number, node in enumerate(nodes):
        for _ in nodes:
            if "parent" in node:
                assert edges[node["parent"]]["target"] == number
                node = nodes[number := edges[node["parent"]]["source"]]
        assert number == 0
    here = 0
    for edge in search["path"]:
        assert edges[edge]["source"] == here
        here = edges[edge].get("target")
    assert all(edge["listed"] <= edge.get("tried", edge["listed"]) for edge in edges)


def check_calls(result, model):
    search = result.search
    assert [turns(search["lines"], call["prompt"]) for call in search["calls"]] == [
        turns_of(request.prompt) for request in model.asked
    ]
    assert sum(len(call["unusable"]) for call in search["calls"]) == result.unusable_replies


@pytest.mark.parametrize(
    ("method", "options"),
    [(name, {}) for name in FOR_PLANS if not name.endswith("-turn")]
    + [("rap", {"world": "model"}), ("rap", {"max_calls": 9}), ("react", {"max_calls": 2})],
)
def test_recording_a_plan_changes_nothing_and_misses_nothing(method, options):
    plain = fp.solve(sussman(), method, model=actor(), **options)
    result = fp.solve(sussman(), method, model=(model := actor()), record=True, **options)
    assert plain.search is None and "search" not in result.to_dict()
    assert replace(result, seconds=0) == replace(plain, seconds=0)
    check_shape(search := result.search)
    check_calls(result, model)
    if result:
        assert [search["edges"][edge]["action"] for edge in search["path"]] == result.plan


@pytest.mark.parametrize("method", FOR_QUESTIONS)
def test_recording_an_answer_changes_nothing_and_misses_nothing(method):
    plain = fp.ask(EGGS, reasoner(), method=method)
    answer = fp.ask(EGGS, model := reasoner(), method=method, record=True)
    assert replace(answer, seconds=0) == replace(plain, seconds=0)
    assert "search" not in answer.to_dict()
    check_shape(search := answer.search)
    check_calls(answer, model)
    if answer:
        last = search["nodes"][search["edges"][search["path"][-1]]["target"]]
        assert last["answer"] == answer.answer


def test_a_proof_shows_its_claims():
    model = Scripted(lambda p: {"Next:": " Cats purr.", "So:": " Tom purrs."}[p.reply], rate)
    question = "Cats purr. Tom is a cat. True or false: Tom purrs."
    search = fp.ask(question, model, task="logic", record=True).search
    assert [node["text"] for node in search["nodes"][:2]] == ["Tom is a cat.", "Tom purrs."]
    assert [edge["action"] for edge in search["edges"]] == ["Cats purr.", "Finish."]


def test_each_verdict_belongs_to_its_own_step():
    search = fp.solve(sussman(), "rap", model=actor(), record=True).search
    verdicts = [call for call in search["calls"] if "edge" in call]
    assert sorted(call["edge"] for call in verdicts) == list(range(len(search["edges"])))
    for call in verdicts:
        verb, block, *_ = search["edges"][call["edge"]]["action"].strip("()").split()
        step = f"Step: {verb.replace('-', ' ')} block {block.upper()}"
        assert step in turns(search["lines"], call["prompt"])[-2][1]


def test_the_unusable_sample_is_the_one_that_is_marked():
    calls = fp.ask(EGGS, reasoner(), record=True).search["calls"]
    samples = [(t, at in c["unusable"]) for c in calls for at, t in enumerate(c["texts"])]
    assert {text for text, marked in samples if marked} == {" Who knows"}
    assert (" Who knows", False) not in samples


@pytest.mark.parametrize("method", ["rap", "gats"])
def test_the_iterations_add_up_to_the_visits_and_values(method):
    search = fp.solve(ferry(), method, model="uniform", record=True).search
    visits = Counter(edge for one in search["iterations"] for edge in one["path"])
    values = {
        edge: value
        for one in search["iterations"]
        for edge, value in zip(one["path"], one["values"], strict=True)
    }
    kept = {at: (e["visits"], e["value"]) for at, e in enumerate(search["edges"]) if "visits" in e}
    assert kept and kept == {edge: (visits[edge], values[edge]) for edge in visits}


@pytest.mark.parametrize("method", ["bfs", "gats"])
def test_a_dead_end_is_marked_and_an_unexplored_state_is_not(method):
    steps = tool("trap", ["a"], ["x"], ["a"]), tool("go", ["a"], ["b"], ["a"])
    ends = tool("stray", ["b"], ["y"]), tool("end", ["b"], ["c"])
    search = fp.solve(tool_task(["a"], ["c"], *steps, *ends), method, record=True).search
    dead = [search["edges"][n["parent"]]["action"] for n in search["nodes"] if "dead_end" in n]
    assert dead == ["(trap)"]


def test_a_written_plan_ends_at_its_illegal_step():
    model = Scripted(lambda prompt: "pick up block B\npick up block A")
    search = fp.solve(sussman(), "cot", model=model, record=True).search
    assert [edge["outcome"] for edge in search["edges"]] == ["reached", "illegal"]


def test_a_step_from_the_logs_names_its_tool_and_layer():
    problem = fp.load_problem(ROOT / "examples" / "release.json")
    result = fp.solve(problem, logs=ROOT / "examples" / "calls.jsonl", record=True)
    path = [result.search["edges"][edge] for edge in result.search["path"]]
    assert [(e["action"], e["layer"], e["confidence"]) for e in path] == [
        (s["step"], s["layer"], s["confidence"]) for s in result.details["steps"]
    ]
    assert "logs" in {edge["layer"] for edge in path}


@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from(["auto", "bfs", "beam", "rap", "gats"]), st.integers(1, 80)
)
def test_a_recording_that_is_cut_short_keeps_the_plan_and_stays_whole(seed, method, most):
    problem, model = random_problem(Random(seed), 4), "uniform" if method == "rap" else None
    whole = fp.solve(problem, method, model=model, record=True).search
    result = fp.solve(problem, method, model=model, record=most)
    check_shape(search := result.search)
    assert len(search["edges"]) <= most + len(result.plan)
    if method != "auto":  # It has no search of its own to leave out.
        assert len(search["edges"]) + search["edges_left_out"] == len(whole["edges"])
    assert [search["edges"][edge]["action"] for edge in search["path"]] == result.plan


texts = st.text("ab\n", max_size=6)
chats = st.builds(Chat, texts, texts, st.lists(st.tuples(texts, texts)).map(tuple), texts)


@given(st.lists(texts | chats))
def test_every_prompt_comes_back_as_it_was(prompts):
    transcript = Transcript()
    ends = list(map(transcript.add, prompts))
    assert [turns(list(transcript.lines), end) for end in ends] == list(map(turns_of, prompts))


def test_a_shared_prefix_is_stored_once(tmp_path):
    result = fp.solve(sussman(), "rap", model=(model := actor()), record=True)
    fp.write_report(result, tmp_path / "search.html")
    first = model.asked[0].prompt.instruction.splitlines()[0]
    assert sum(first in request.prompt.instruction for request in model.asked) > 20
    assert (tmp_path / "search.html").read_text().count(first) == 1


def test_without_recording_none_of_it_is_loaded():
    program = f"""
import sys, foreplan as fp, foreplan.cli
fp.solve(fp.load_problem({str(BACKUP)!r}), "rap", model="uniform")
print([name for name in sys.modules if "record" in name or name == "jinja2"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_the_json_export_is_strict_and_has_the_result(tmp_path):
    model = Scripted(rate=lambda prompt, text: float("-inf") if text == " No" else 0.0)
    result = fp.solve(sussman(), "rap", model=model, record=True)
    for _ in range(2):
        fp.write_report(result, tmp_path / "s.json")
    export = json.loads((tmp_path / "s.json").read_text(), parse_constant=pytest.fail)
    assert (export["foreplan"], export["version"]) == ("search", 1)
    assert export["result"] == result.to_dict() and export["edges"] == result.search["edges"]
    assert export["calls"][0]["logprobs"] == [0, None]


def drawn(graphviz, result, tmp_path):
    fp.write_report(result, tmp_path / "s.dot")
    done = subprocess.run([graphviz, "-Tjson", tmp_path / "s.dot"], capture_output=True, check=True)
    assert done.stderr == b""
    return json.loads(done.stdout)


def test_graphviz_draws_the_graph(graphviz, tmp_path):
    result = fp.solve(GAMES["maze"](Random(0)), "bfs", record=True)
    graph, search = drawn(graphviz, result, tmp_path), result.search
    assert len(graph["objects"]) == len(search["nodes"])
    assert len(graph["edges"]) == sum("tried" in edge for edge in search["edges"])
    assert sum(edge.get("penwidth") == "3" for edge in graph["edges"]) == len(result.plan)


def test_a_name_stays_text_in_dot(graphviz, tmp_path):
    class Odd:
        start = "z" * 30_000
        actions = staticmethod(lambda state: [f'{MARKUP}&lt;"];x[URL="y"\\N\\'])
        step = staticmethod(lambda state, action: "")
        goal = staticmethod(lambda state: not state)

    result = fp.solve(Odd(), record=True)
    (edge,) = drawn(graphviz, result, tmp_path)["edges"]
    assert [part["text"] for part in edge["_ldraw_"] if "text" in part] == result.plan
