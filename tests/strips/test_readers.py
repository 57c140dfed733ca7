import json

import naive
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import BACKUP, FERRY, HOUSE, TIDY, TWO_CARS, ferry

import foreplan as fp
from foreplan.system import files

DOMAIN, PROBLEM, TASK = FERRY.read_text(), TWO_CARS.read_text(), BACKUP.read_text()
ADL = HOUSE.read_text(), TIDY.read_text()


def refusal(*texts):
    with pytest.raises(fp.InputError) as caught:
        fp.solve(fp.parse_problem(*texts))
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(aboard ?c) (docked", "(abord ?c) (docked", '20:25: unknown predicate "abord" in action '
            '"land". Did you mean "aboard"?'),
        ("(aboard ?c) (docked", "(aboard ?c ?p) (docked", '20:24: "aboard" takes 1 argument,'),
        ("(aboard ?c) (docked", "(aboard ?p) (docked", '20:32: wrong type in action "land"'),
        ("(aboard ?c) (docked", "(aboard ?z) (docked", '20:32: undeclared variable "?z"'),
        ("(?from ?to - port)", "(?from ?to - prot)", '9:30: unknown type "prot". Did you mean'),
        ("(?from ?to - port)", "(?from ?from - port)", "9:17: two parameters have the same name"),
        ("(:action land", "(:durative-action land", "18:3: unsupported PDDL feature: durative"),
        ("(:action land", "(:action board", '18:12: action "board" is defined twice'),
        (":precondition (and (aboard", ":precond (and (aboard", '20:5: unknown part ":precond"'),
        ("(not (full)))\n", "(not (full))\n", '15:19: unbalanced brackets: this "(" is never'),
        ("(total-cost) 1)))\n\n", "(total-cost) 1))\n\n", "13:3: unbalanced brackets"),
        ("(:types car port)", "(:types car port))", "21:87: unbalanced brackets"),
    ],
)  # fmt: skip
def test_a_bad_domain_is_refused_with_place_and_cause(old, new, message):
    assert old in DOMAIN
    assert refusal(DOMAIN.replace(old, new), PROBLEM).startswith(f"domain:{message}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(at van north)", "(at vann north)", '4:14: undeclared object "vann" in :init. Did you'),
        ("(at van south)", "(at south van)", "8:19: wrong type in :goal"),
        ("(:domain ferry)", "(:domain boat)", '2:12: this problem is for domain "boat"'),
        ("(:goal (and (at van south) (at taxi isle)))", "", '1:1: the problem has no "(:goal"'),
        ("(and (at van south) (at taxi isle))", "(at van south) (full)", '8:25: ":goal" takes one'),
        ("minimize", "minimise", '9:12: expected "minimize" or "maximize"'),
        ("(docked north)", "(docked north) (not (docked north))", "4:56: (docked north) is said"),
        ("(= (distance isle north) 3)", "", " :init gives no value for (distance isle north)"),
        ("(docked north)", "(at 5 (docked north))", "4:41: unsupported PDDL feature: timed"),
    ],
)
def test_a_bad_problem_is_refused_with_place_and_cause(old, new, message):
    assert old in PROBLEM
    assert refusal(DOMAIN, PROBLEM.replace(old, new)).startswith(f"problem:{message}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"del": ["db_running"]', '"dell": []', '6:71: unknown key "dell" in actions[1]'),
        ('"cost": 2', '"cost": "2"', "5:71: expected `float`, got `str` in actions[0].cost"),
        ('"cost": 2', '"cost": -2', '5:71: the cost of "snapshot" must be 0 or more'),
        ('"cost": 2', '"cost": NaN', '5:71: the cost of "snapshot" must be 0 or more'),
        ('"cost": 2', '"cost": 2, "add": []', '5:82: the key "add" appears twice'),
        ('"migrate"', '"snapshot"', '7:6: two tools are named "snapshot"'),
        ('"migrate"', '"a\\n(b)"', "7:6: 'a\\n(b)' cannot name a tool"),
        ('"goal"', '"goals"', '1:1: the key "goal" is missing'),
        ('["db_running"],\n', '"db_running",\n', "2:3: expected `array`, got `str` in init"),
        ('["db_running"],\n', '["db_running"]\n', "3:3: not valid JSON"),
        ("  ]\n}", "  ]\n}\n{}", "11:1: expected one JSON value, but more follows"),
    ],
)
def test_a_bad_tool_task_is_refused_with_place_and_cause(old, new, message):
    assert old in TASK
    assert refusal(TASK.replace(old, new)).startswith(f"task:{message}")


def test_swapped_files_are_named_as_such():
    assert "Are the files swapped?" in refusal(PROBLEM, DOMAIN)


def test_other_top_level_keys_are_labels():
    assert fp.solve(fp.parse_problem(json.dumps(json.loads(TASK) | {"owner": "ops"}))).cost == 9


def test_without_a_metric_every_step_costs_one():
    problem = PROBLEM.replace("(:metric minimize (total-cost))", "")
    assert fp.solve(fp.parse_problem(DOMAIN, problem)).cost == 6


def test_the_habits_of_real_files_are_read():
    domain = """(define (domain d)
      (:action plane :parameters (?a -plane ?b) :precondition (and (plane?a) () (in ?a ?b))
        :effect (done))
      (:predicates (plane ?x) (in ?x ?x) (done)) (:types object plane - vehicle))"""
    problem = """(define (problem d) (:goal (done)) (:init (plane plane) (in plane d))
      (:objects plane - plane d d) (:domain d))"""
    assert fp.solve(fp.parse_problem(domain, problem)).plan == ["(plane plane d)"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.upper().encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\u00a0").encode(),
        lambda text: f"; café (\n{text}".encode("cp1252"),
        lambda text: f"\n```pddl\r\n{text}```\n".encode(),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, save):
    (tmp_path / "d").write_bytes(save(DOMAIN))
    (tmp_path / "p").write_bytes(save(PROBLEM))
    assert fp.solve(fp.load_problem(tmp_path / "d", tmp_path / "p")).plan == fp.solve(ferry()).plan


def test_a_code_fence_is_passed_over_and_lines_keep_their_numbers():
    assert fp.solve(fp.parse_problem(f"```json\n{TASK}```")).cost == 9
    fenced = f"\n```\n{DOMAIN.replace('(:action land', '(:action board')}```"
    assert refusal(fenced, PROBLEM).startswith("domain:20:12:")


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "t.json").write_text(TASK, encoding="utf-16")
    with pytest.raises(fp.InputError, match=r"t\.json:1:1: this is not UTF-8"):
        fp.load_problem(tmp_path / "t.json")


def test_limits_on_size_and_nesting_are_named(monkeypatch):
    assert "nest past the limit" in refusal("(" * 100_000, PROBLEM)
    assert "nests past the limit" in refusal("[" * 100_000)
    monkeypatch.setattr(files, "MAX_CHARACTERS", 100)
    with pytest.raises(fp.InputError, match="limit of 100 characters"):
        ferry()


@settings(max_examples=1500)
@given(st.data(), st.sampled_from([(DOMAIN, PROBLEM), ADL, (TASK,)]))
def test_damaged_files_are_solved_right_or_refused(data, texts):
    texts = list(texts)
    which = data.draw(st.integers(0, len(texts) - 1))
    start = data.draw(st.integers(0, len(texts[which])))
    end = start + data.draw(st.integers(0, 12))
    junk = data.draw(
        st.sampled_from(["", *'()-?:;="[]{},1 ', "()", "(not ", "(and)", "(= ", " - "])
    )
    texts[which] = texts[which][:start] + junk + texts[which][end:]
    try:
        problem = fp.parse_problem(*texts)
        result = fp.solve(problem)
    except fp.InputError as error:
        assert str(error).startswith(("domain:", "problem:", "task:"))
    else:
        assert result.cost == naive.least_cost(problem)
