import itertools
import re

import pytest
from scripted import Scripted

import foreplan as fp
from foreplan.core.model import Generate
from foreplan.tasks.questions.subquestions import clear_majority

EGGS = "Ann has 3 boxes of 12 eggs. She breaks 5. How many are left?"
CATS = (
    "Cats are felines. Cats are small. Felines are not slow. Snails are slow. Tom is a cat. "
    "True or false: Tom is slow."
)


def maths(prompt):
    """Right at every step."""
    if prompt.reply == "Solution:":
        return " 3 * 12 = 36, and 36 - 5 = 31. The answer is 31."
    if prompt.instruction.startswith("Do not solve"):
        return " How many are there?\nQ2"
    last = prompt.reply.splitlines()[-1]
    return {
        "Q1:": " How many are there?",
        "A1:": " 3 * 12 = 36. The answer is 36.",
        "Q2:": " Finally, what is left?",
        "A2:": " 36 - 5 = 31. The answer is 31.",
    }[last]


def answering(model):
    return [
        r for r in model.asked if isinstance(r, Generate) and re.search(r"A\d:$", r.prompt.reply)
    ]


@pytest.mark.parametrize("method", ["rap", "cot", "sc", "ltm", "ltm-sc", "tot-bfs", "tot-dfs"])
def test_every_method_follows_a_model_that_is_right(method):
    model = Scripted(maths)
    answer = fp.ask(EGGS, model, method=method)
    assert (answer.answer, answer.votes, answer.unusable_replies) == ("31", {"31": 1.0}, 0)
    assert answer.llm_calls == sum(getattr(request, "n", 1) for request in model.asked)
    if method not in ("cot", "sc"):
        assert [step.action for step in answer.steps] == [
            "How many are there?",
            "Finally: How many are left?",
        ]


@pytest.mark.parametrize("method", ["rap", "cot", "sc", "ltm", "ltm-sc", "tot-bfs", "tot-dfs"])
def test_nonsense_is_unreadable_and_counted(method):
    answer = fp.ask(EGGS, Scripted(lambda prompt: " Who knows"), method=method)
    assert (answer.status, answer.answer, answer.votes) == ("unreadable", None, {})
    assert answer.unusable_replies > 0


@pytest.mark.parametrize(
    ("votes", "stop"),
    [
        ("aa", True),
        ("ab", False),
        ("aabb", False),
        ("aaab", True),
        ([None, None], False),
        ("aabcde", False),
        ("aaabcd", False),
        ("aaaabcd", True),
    ],
)
def test_sampling_stops_at_a_clear_majority(votes, stop):
    assert clear_majority(list(votes), 8) == stop


def test_confidence_is_the_majoritys_share_and_spoilt_votes_count_against_it():
    first = iter([" The answer is 36.", " Who knows", " So 36.", " The answer is $36.00"])
    model = Scripted(lambda p: next(first) if p.reply.endswith("A1:") else maths(p))
    answer = fp.ask(EGGS, model)
    assert [step.confidence for step in answer.steps] == [0.75, 1.0]
    assert [request.n for request in answering(model)] == [2, 2, 2]


def test_the_final_question_is_forced_at_the_depth_limit():
    numbers = itertools.count()
    model = Scripted(lambda p: " 7" if p.reply[-3] == "A" else f" And number {next(numbers)}?")
    answer = fp.ask(EGGS, model, iterations=1, max_depth=3)
    assert [step.action.startswith("Finally") for step in answer.steps] == [False, False, True]


def test_aggregation_can_outvote_the_best_trace():
    def say(prompt):
        if prompt.reply == "Q1:":
            return next(firsts)
        if prompt.reply.endswith("Q2:"):
            return " Finally"
        return " 1" if "Q1: Odd?" in prompt.reply else " 2"

    def rate(prompt, verdict):
        return float(verdict == " Yes" and prompt.question.endswith("Odd?"))

    for pick, expected in ("best", "1"), ("aggregate", "2"):
        firsts = iter([" Odd?", " One?", " Two?", " Three?"])
        assert fp.ask(EGGS, Scripted(say, rate), pick=pick).answer == expected


def test_each_reward_can_be_switched():
    def scored(**rewards):
        model = Scripted(maths)
        steps = fp.ask(EGGS, model, rewards=rewards).steps
        return set(steps[0].rewards), any(not isinstance(r, Generate) for r in model.asked)

    assert scored() == ({"confidence", "self_evaluation"}, True)
    assert scored(self_evaluation=0, likelihood=2) == ({"confidence", "likelihood"}, False)
    with pytest.raises(fp.InputError, match='no reward "heuristic"'):
        scored(heuristic=1)


def test_self_consistency_takes_the_commonest_answer():
    said = iter(["4", "5", "junk", "5.0"])
    answer = fp.ask(EGGS, Scripted(lambda _: next(said)), method="sc", samples=4)
    assert (answer.answer, answer.votes) == ("5", {"5": 0.5, "4": 0.25})


def test_a_limit_ends_in_budget_not_in_a_guess():
    answer = fp.ask(EGGS, Scripted(maths), max_calls=5)
    assert (answer.status, answer.answer, answer.llm_calls) == ("budget", None, 5)


def logician():
    facts = {
        "Tom is a cat.": itertools.cycle(["Cats are small.", "cats are felines", "Pigs fly."]),
        "Tom is a feline.": itertools.repeat("Felines are not slow. And so on"),
    }
    follows = {
        "small.": "Tom is small.",
        "felines.": "Tom is a feline.",
        "slow.": "Tom is not slow.",
    }

    def say(prompt):
        if prompt.reply == "So:":
            return follows[prompt.question.split()[-1]]
        return next(facts.get(prompt.question.rpartition("Claim: ")[2], iter(["Finish."])))

    def rate(prompt, text):
        settled = prompt.question.startswith("Claim: Tom is not slow.")
        if prompt.reply == "Valid?":
            return 3.0 * ((text == " Yes") == (settled or not prompt.question.endswith("Finish.")))
        return float((text == " false") == settled)

    return Scripted(say, rate)


def test_rap_finds_the_proof_past_a_valid_step_that_leads_nowhere():
    answer = fp.ask(CATS, logician(), task="logic")
    assert (answer.answer, answer.unusable_replies) == ("False", 3)
    assert answer.claims == ["Tom is a cat.", "Tom is a feline.", "Tom is not slow."]
    assert set(answer.votes) == {"True", "False"}


def test_facts_that_lead_to_one_claim_are_merged_keeping_the_commonest():
    facts = itertools.cycle(["Cats are small.", "Cats are felines.", "Cats are felines."])
    model = Scripted(lambda p: "Tom is furry." if p.reply == "So:" else next(facts))
    answer = fp.ask(CATS, model, task="logic")
    assert [step.action for step in answer.steps] == ["Cats are felines.", "Finish."]
    assert answer.expanded == 2


def test_the_default_depth_can_finish_a_proof_of_five_hops():
    chain = " ".join(f"Every k{n} is a k{n + 1}." for n in range(5))

    def say(prompt):
        n = int(re.search(r"Claim: Tom is a k(\d)", prompt.question)[1])
        if prompt.reply == "So:":
            return f"Tom is a k{n + 1}."
        return f"Every k{n} is a k{n + 1}." if n < 5 else "Finish."

    answer = fp.ask(
        f"{chain} Tom is a k0. True or false: Tom is a k5.", Scripted(say), task="logic"
    )
    assert len(answer.claims) == 6


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_chat_and_base_models_follow_the_prompts(name):
    model = fp.load_model(name)
    assert fp.ask(EGGS, model, iterations=1, max_depth=2, samples=2, proposals=2).steps
    assert fp.ask(CATS, model, task="logic", iterations=1, max_depth=3).answer in ("True", "False")


def test_a_hasty_final_question_does_not_end_breadth_first_search():
    firsts = itertools.cycle([" Finally", " How many are there?"])
    model = Scripted(
        lambda p: next(firsts) if p.reply == "Q1:" else maths(p),
        lambda p, text: float((text == " Yes") == ("How many are there?" in p.question)),
    )
    assert fp.ask(EGGS, model, method="tot-bfs").answer == "31"


def test_a_limit_on_calls_leaves_a_vote_fewer_samples():
    answer = fp.ask(EGGS, Scripted(maths), method="sc", max_calls=5)
    assert (answer.answer, answer.llm_calls) == ("31", 5)
