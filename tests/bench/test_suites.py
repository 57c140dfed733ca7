import json
import shutil

import pyarrow.parquet
import pytest
from samples import BACKUP, BLOCKS, FERRY, TWO_CARS, blocks_text

import foreplan as fp
from foreplan.bench.suites import load_suite


def loaded(tmp_path, content, name="q.csv", suite=None):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    suite = load_suite(suite, tmp_path / name) if suite else load_suite(tmp_path / name)
    return [(case.id, case.question.text, case.expected) for case in suite.cases]


@pytest.mark.parametrize(
    "content",
    [
        'question,answer\n"One, two?",1200\nHalf?,0.5\n',
        "\ufeffsep=;\r\nMy questions\r\n\r\nAnswer;Question;\r\n1200;One, two?;\r\n"
        ";;\r\n1/2;Half?;\r\n",
        "question\tanswer\nOne, two?\t$1,200.00\nHalf?\t.5",
        '{"question": "One, two?", "answer": "So.\\n#### 1,200"}\n\n'
        '{"Question": "Half?", "answer": 0.5}',
        '[{"question": "One, two?", "answer": 1200},\n {"question": "Half?", "answer": "1/2"}]',
    ],
)
def test_questions_as_people_save_them_read_alike(tmp_path, content):
    assert loaded(tmp_path, content) == [("1", "One, two?", "1200"), ("2", "Half?", "0.5")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\nA?,1\nB, C?,2\n", "q.csv:3: 3 cells under 2 columns"),
        ('question,answer\n"A\nB?",1\nC?,\n', 'q.csv:4: the "answer" is missing'),
        ('question,answer\n"A?,1\nB?,2\n', "q.csv:2: not valid CSV"),
        (
            "question;answer\nA?;1.200\n",
            'q.csv:2: the answer "1.200" could be thousands or a decimal',
        ),
        ("question;answer\nA?;1,5\n", 'q.csv:2: the answer "1,5" is not one number'),
        ("question,answer\nA?,Paris\n", 'q.csv:2: the answer "Paris" is not one number'),
        ("question,answer\nA?,5k\n", 'q.csv:2: the answer "5k" is not one number'),
        ('{"question": "A?", "choices": ["2", "1"], "answer": 1}', "Give its letter"),
        ("id,question,answer\n7,A?,1\n7,B?,2\n", 'q.csv:3: the id "7" is used twice'),
        ("prompt,answer\nA?,1\n", "q.csv:1:1: expected JSON Lines, or CSV with the columns"),
        ("question,answer\n", "there are no problems in it"),
        ('{"question": "A?", "answer": 1}\n{"question": "B?",\n', "q.csv:2:19: not valid JSON"),
        (
            '[\n{"question": "A?", "answer": 1},\n{"answer": 1}]',
            'q.csv:3: the "question" is missing',
        ),
        ("question,answer\ncafé?,1\n".encode("cp1252"), "q.csv:2:4: this is not UTF-8"),
    ],
)
def test_a_bad_question_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(fp.InputError) as caught:
        loaded(tmp_path, content)
    assert message in str(caught.value)


def test_multiple_choice_is_read_from_parquet_in_mmlu_pros_layout(tmp_path):
    row = {"question_id": 70, "question": "Sky?", "options": ["red", "blue"], "answer": "B"}
    rows = [row | {"answer_index": 1, "cot_content": "", "category": "physics"}]
    (tmp_path / "data").mkdir()
    for name in ("test-00000-of-00001", "validation-00000-of-00001"):
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows), tmp_path / "data" / f"{name}.parquet"
        )
    (case,) = load_suite("multiple-choice", tmp_path).cases
    assert (case.id, case.group, case.expected) == ("70", "physics", "B")
    assert case.question.text == "Sky?\nA. red\nB. blue"


def test_each_problem_of_a_folder_finds_its_own_domain(tmp_path):
    (tmp_path / "boats" / "problems").mkdir(parents=True)
    (tmp_path / "blocks").mkdir()
    shutil.copy(FERRY, tmp_path / "boats" / "RULES.PDDL")
    shutil.copy(TWO_CARS, tmp_path / "boats" / "problems")
    shutil.copy(BLOCKS, tmp_path / "blocks")
    for number in (10, 2):
        (tmp_path / "blocks" / f"p{number}.pddl").write_text(blocks_text(3))
    found = [(case.id, case.group, case.load().domain.name) for case in load_suite(tmp_path).cases]
    assert found == [
        ("blocks/p2.pddl", "blocks", "blocksworld"),
        ("blocks/p10.pddl", "blocks", "blocksworld"),
        ("boats/problems/two-cars.pddl", "boats", "ferry"),
    ]
    assert len(load_suite("blocksworld", tmp_path).cases) == 2
    with pytest.raises(fp.InputError, match="has only problems of ferry"):
        load_suite("blocksworld", tmp_path / "boats")
    assert load_suite("pddl", tmp_path / "boats" / "problems").cases[0].load().name == "two-cars"


def test_tool_tasks_come_one_to_a_line_or_one_to_a_file(tmp_path):
    line = json.dumps(json.loads(BACKUP.read_text()))
    assert len(load_suite(BACKUP).cases) == 1
    (tmp_path / "t.jsonl").write_text(f"{line}\n\n{line.replace('del', 'dell')}\n")
    with pytest.raises(fp.InputError, match=r't\.jsonl:3:\d+: unknown key "dell"'):
        load_suite(tmp_path / "t.jsonl")


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("blocksworld", {}, 602),
        ("blocksworld", {"splits": [2, 4, 6]}, 201),
        ("mystery", {}, 602),
        ("logistics", {}, 286),
    ],
)
def test_planbench_is_found_under_its_collection(data, name, options, count):
    cases = load_suite(name, data / "planbench", **options).cases
    assert len(cases) == count
    assert fp.solve(cases[-1].load())
