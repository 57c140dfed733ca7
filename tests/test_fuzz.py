"""Every reader, on damaged files: it reads them, or says which file is at fault."""

import json
import re
from random import Random

import pytest
from samples import FERRY, HOUSE, ROOT, TIDY, TWO_CARS, ferry

import foreplan as fp
from foreplan.bench.questions import questions

ROUNDS = 400
VAN, ROUND = ROOT / "examples" / "van.pddl", ROOT / "examples" / "round.pddl"

PIECES = [
    *re.findall(rb"\S", b"""()[]{}"',;:=?-.0\\"""),
    *b"() [] {} null true -1 1e999 1e-999 NaN 1/0 ?x - (not (and (or (= (forall (exists".split(),
    *b"(when (imply (either (total-cost) (increase :effect :goal object ``` \\ud800".split(),
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b"\xff", b"9" * 5000, b"(" * 300, b"[" * 3000),
    *[text.encode() for text in ("\ufeff", "\u0130", "\u00b2", "\u0663", "\u2028", "\x1b")],
]


def damaged(content, random):
    tokens = re.findall(rb"[\w?:.-]+|.", content, re.DOTALL)
    for _ in range(random.choice([1, 1, 2, 4])):
        at, source = random.randrange(len(tokens) + 1), random.randrange(len(tokens) + 1)
        new = random.choice([[random.choice(PIECES)], tokens[source:][: random.choice([1, 1, 9])]])
        tokens[at : at + random.choice([0, 1, 1, 5])] = new
    return b"".join(tokens)


def solved(*files):
    # Damage can leave numbers unbounded.
    result = fp.solve(fp.load_problem(*files), time_limit=0.5)
    # `not_found` would be a plan that the checker rejects.
    assert result.status != "not_found" or "no plan on what is known" in result.reason


TOOLS = {
    "objects": {"service": ["api", "db"]},
    "facts": ["built(?service)"],
    "init": ["built(api)"],
    "goal": ["live(api)"],
    "actions": [
        {"name": "test", "parameters": ["service"], "pre": ["built(?service)"], "cost": 0.5,
         "add": ["tested(?service)"], "del": []},
        {"name": "ship", "parameters": ["s"], "pre": ["tested(?s)"], "add": ["live(?s)"]},
    ],
}  # fmt: skip
QUESTIONS = [
    {"id": 1, "question": "Half of 5?", "answer": "2.5", "category": "easy"},
    {"question": "The sky?", "options": ["red", "blue"], "answer": "B"},
    {"question": "Each cat is furry. Tom is a cat. True or false: Tom is furry.", "answer": True},
]
READERS = {
    "domain": (FERRY.read_text(), lambda path: solved(path, TWO_CARS)),
    "problem": (TWO_CARS.read_text(), lambda path: solved(FERRY, path)),
    "ADL domain": (HOUSE.read_text(), lambda path: solved(path, TIDY)),
    "ADL problem": (TIDY.read_text(), lambda path: solved(HOUSE, path)),
    "numeric domain": (VAN.read_text(), lambda path: solved(path, ROUND)),
    "numeric problem": (ROUND.read_text(), lambda path: solved(VAN, path)),
    "numeric tool task": ((ROOT / "examples" / "shop.json").read_text(), solved),
    "tool task": (json.dumps(TOOLS), solved),
    "plan": (
        "1. (board van north) ; why\n0.5: (SAIL north south) [1.0]\n- land(van, south)\n",
        lambda path: fp.validate(ferry(), path),
    ),
    "log": ((ROOT / "examples" / "calls.jsonl").read_text(), lambda path: fp.learn(path).rules),
    "trace": (
        "(:trajectory (:state (p a) (q)) (:action (go a b)) (:state (p b)))",
        lambda path: fp.learn(path).rules,
    ),
    "question lines": ("\n".join(map(json.dumps, QUESTIONS)), lambda path: list(questions(path))),
    "question list": (json.dumps(QUESTIONS), lambda path: list(questions(path))),
    "question table": (
        'id,question,answer,options\n1,"One, and 2?",3,\n2,Sky?,b,"[""red"", ""blue""]"\n',
        lambda path: list(questions(path)),
    ),
}


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(kind, tmp_path):
    (text, read), path, random = READERS[kind], tmp_path / "sample", Random(kind)
    path.write_text(text)
    read(path)
    refusals = []
    for _ in range(ROUNDS):
        path.write_bytes(damaged(text.encode(), random))
        try:
            read(path)
        except fp.InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < ROUNDS
    files = (str(path), str(TWO_CARS), str(TIDY), str(ROUND))
    assert [message for message in refusals if not message.startswith(files)] == []
