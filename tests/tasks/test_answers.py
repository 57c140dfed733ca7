import time
from fractions import Fraction
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foreplan as fp
from foreplan.core.answer import Step
from foreplan.tasks.choice.question import ChoiceQuestion
from foreplan.tasks.logic.generator import random_puzzle
from foreplan.tasks.logic.question import LogicQuestion
from foreplan.tasks.maths.question import MathQuestion
from foreplan.tasks.tools.generator import random_tool_task

MATHS = MathQuestion("How many?")
LOGIC = LogicQuestion("Cats are pets. Tom is a cat. Rex is a dog. True or false: Tom is a pet.")
CHOICE = ChoiceQuestion("Which?", ["red", "green", "a", "I agree", "blue"])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The answer is $1,200.00.", "1200"),
        ("The answer is **18** dollars for 2 people", "18"),
        ("**Answer:** 7 apples in 2 bags", "7"),
        ("**Final Answer**:\n\n-$5", "-5"),
        ("so \\boxed{\\frac{3}{4}} of the 12", "0.75"),
        ("\\[ \\boxed{\\$1{,}200} \\]", "1200"),
        ("\\boxed{18 \\text{ cm}^2}", "18"),
        ("\\boxed{2\\frac{1}{2}}", "2.5"),
        ("\\boxed{-\\dfrac{1}{3}}", "-1/3"),
        ("\\boxed{2\\sqrt{9}}", "6"),
        ("\\boxed{1.5 \\times 10^{3}}", "1500"),
        ("\\boxed{x = 45^\\circ}", "45"),
        ("The answer is 1 1/2 hours.", "1.5"),
        ("The answer is 2.5 million.", "2500000"),
        ("The answer is .5.", "0.5"),
        ("**Final Answer:**\nThe 4 boxes hold **48** eggs.", "48"),
        ("Answer: In 4 boxes there are 48 eggs.", "48"),
        ("Answer: The 4 boxes give 48 eggs", None),
        ("#### Step 1\nx=3\n#### 2. Add\nSo the total is 48.", "48"),
        ("The answer is 18 (9 * 2).", "18"),
        ("\\boxed{1,\\!200}", "1200"),
        ("The answer is \u20135", "-5"),
        ("The answer is 1\u00bd", "1.5"),
        ("The answer is 3\u00b2", "9"),
        ("The answer is \u221a4", "2"),
        ("The answer is 2\u03c0", "6.28318530718"),
        ("The answer is 48. Let me know if the answer is unclear!", "48"),
        ("The answer is 25%.", "25"),
        ("The answer is \u22124", "-4"),
        ("The answer is 3 + 4 = 7.", "7"),
        ("The answer is 12 (since 3 * 4 = 12 and 2 + 2 = 4).", "12"),
        ("The answer is twelve.", "12"),
        ("The answer is 5. No wait, the answer is 6.", "6"),
        ("She sells 16-3-4 = 9 eggs.\n#### 18", "18"),
        ("She has 10-3 left, so she pays 1,050.", "1050"),
        ("In all she needs **40** cups over 5 days.", "40"),
        ("<think>The answer is 3.</think> It comes to 4.", "4"),
        ("hmm, 3?</think>\n4", "4"),
        ("<think>The answer is 3, or", None),
        ("The answer is twenty-one.", None),
        ("I had 3. The answer is unclear.", None),
        ("The answer is 1/0", None),
        ("\\boxed{9^{9^{9^{9}}}}", None),
        ("\\boxed{\\sqrt{-1}}", None),
        ("", None),
    ],
)
def test_numbers_are_read_as_models_write_them(reply, answer):
    assert MATHS.read(reply) == answer


@given(st.fractions(-(10**9), 10**9, max_denominator=1000))
def test_any_fraction_is_read_back(number):
    assert Fraction(MATHS.read(f"The answer is {number}.")) == number


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"0123-+/*^$.,{}= \n", "\\boxed{", "\\frac", "answer is ", "e"])))
def test_no_reply_breaks_a_reader(pieces):
    assert (number := MATHS.read("".join(pieces))) is None or MATHS.matches(number, number)
    assert LOGIC.read("".join(pieces)) is None
    assert CHOICE.read("".join(pieces)) in (None, "E")


@pytest.mark.parametrize("junk", ["1,", "9", "<think>", "answer is\n", "\\boxed{", "**", "1/", " "])
def test_a_long_reply_is_read_quickly(junk):
    started = time.process_time()
    for question in MATHS, LOGIC, CHOICE:
        question.read(junk * 20_000)
    assert time.process_time() - started < 3


def test_only_a_fraction_may_be_rounded():
    assert MATHS.matches("0.333", "1/3")
    assert not MATHS.matches("0.33", "1/3")
    assert not MATHS.matches("1000000.5", "1000000")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Tom is a pet. The answer is **True**.", "True"),
        ("It is true that Tom is a cat, so the claim is false.", "False"),
        ("So that is not true.", "False"),
        ("The statement isn't true.", "False"),
        ("The claim cannot be true.", "False"),
        ("The claim is not false.", "True"),
        ("False. It would be true only if Tom were a dog.", "False"),
        ("It is neither true nor false", None),
        ("Yes, he is.", "True"),
        ("Answer: no", "False"),
        ("No cat is a dog.", None),
        ("True or false: Tom is a pet.", None),
    ],
)
def test_verdicts_are_read(reply, answer):
    assert LOGIC.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The answer is (B).", "B"),
        ("The answer is **E. blue**", "E"),
        ("\\boxed{\\text{D}}", "D"),
        ("Answer: green", "B"),
        ("The answer is a.", "C"),
        ("Thus option B is right.", "B"),
        ("The answer is A bit unclear.", None),
        ("The correct choice is **B. green**", "B"),
        ("B is correct.", "B"),
        ("The answer is [B]", "B"),
        ("The answer is B since grass is.", "B"),
        ("The answer is A, B or C", None),
        ("The answer is Z.", None),
        ("Either option A or option B.", None),
    ],
)
def test_letters_are_read(reply, answer):
    assert CHOICE.read(reply) == answer


def test_a_proof_starts_from_the_fact_about_the_subject():
    assert LOGIC.start == "Tom is a cat."
    assert LogicQuestion("Tom is a cat. Cats purr. Does Tom purr?").start == "Tom is a cat."
    pets = (
        "The cat is small. The dog is big. Small things are cute. True or false: The cat is cute."
    )
    assert LogicQuestion(pets).start == "The cat is small."
    asked = "How much does Mr. Lee pay? Round to tens."
    assert MathQuestion(f"Pens cost $3. {asked}").last_question == asked
    steps = [Step("", "Cats are pets. Tom is a pet. The answer is True.")]
    assert LOGIC.claims(steps) == ["Tom is a cat.", "Tom is a pet."]


@pytest.mark.parametrize("seed", range(40))
def test_a_generated_puzzle_has_the_answer_that_its_facts_give(seed):
    puzzle = random_puzzle(Random(seed), 1 + seed % 10)
    rules = []
    for fact in puzzle.facts[:-1]:
        left, _, right = fact.lower().rstrip(".").replace(" are ", " is ").partition(" is ")
        rules.append(
            (left.split()[-1].removesuffix("s"), right.removeprefix("a ").removesuffix("s"))
        )
    known = {puzzle.facts[-1].rstrip(".").split()[-1]}
    for _ in rules:
        known |= {right for left, right in rules if left in known}
    asked = puzzle.query.rstrip(".").partition(" is ")[2]
    opposite = asked.removeprefix("not ") if asked.startswith("not ") else f"not {asked}"
    assert (asked in known, opposite in known) == (
        puzzle.answer == "True",
        puzzle.answer == "False",
    )
    assert (
        LogicQuestion(puzzle.text).claims([Step("", " ".join(puzzle.proof))]) == puzzle.proof[::2]
    )


@pytest.mark.parametrize("steps", range(2, 15))
def test_generated_tool_tasks_are_solvable(steps):
    assert fp.solve(random_tool_task(Random(steps), steps)).verified


def test_every_expected_answer_of_gsm8k_and_prontoqa_is_read(data):
    from foreplan.bench.suites import load_suite

    lines = (data / "gsm8k" / "test.jsonl").read_text().splitlines()
    numbers = [line.rpartition("#### ")[2].rstrip('"}').replace(",", "") for line in lines]
    assert [case.expected for case in load_suite("gsm8k", data).cases] == numbers
    proofs = load_suite("prontoqa", data).cases
    assert len(proofs) == 500
    for case in proofs:
        assert case.question.claims([Step("", " ".join(case.proof))]) == case.proof
