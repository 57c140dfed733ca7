"""Each kind of server gets the best scoring that it truly has, and readable text."""

import math

import pytest
from samples import BACKUP, ROOT
from standin import THINKING, Answer, StandIn, last_question, logprob, refusal

import foreplan as fp
from foreplan.core.errors import PromptTooLong
from foreplan.core.model import Chat, Generate, Score
from foreplan.lm.server.chat import THINKING_TOKENS
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS

SCORING = {
    "vllm": "exact", "sglang": "exact", "base": "exact", "openai": "top_logprobs",
    "deaf": "votes", "anthropic": "votes", "gemini": "votes", "reasoning": "votes",
    "inline": "votes",
}  # fmt: skip
CHATTING = [dialect for dialect, scoring in SCORING.items() if scoring != "exact"]
CHAT = Chat("Is it cold?", "Be brief.", (("Is it wet?", "Verdict: No"),), "Verdict:")


def load(server, **settings):
    return fp.load_model("openai:toy", base_url=server.url, **settings)


@pytest.mark.parametrize("dialect", ["vllm", "sglang", "base"])
def test_exact_scores_are_those_of_the_model_behind_the_server(dialect):
    with StandIn(dialect) as server:
        model = load(server)
        assert model.score(CHAT, [" Yes", " No way", ""]) == pytest.approx(
            [logprob(":", " Yes"), logprob(":", " No") + logprob(" No", " way"), 0]
        )
        # The space joins the word after it, so scoring begins a token earlier.
        assert model.score("Say ", ["yes"]) == pytest.approx([logprob("Say", " yes")])
        assert model.next_token_probs("Say", top=1) == {"a": math.exp(-1)}


@pytest.mark.parametrize("dialect", CHATTING)
def test_without_exact_scores_the_preferred_choice_wins_a_share(dialect):
    with StandIn(dialect, lambda body: "B") as server:
        (reply,) = load(server).answer([Score(CHAT, (" Yes", " No", " Maybe"))])
    assert reply.scoring == SCORING[dialect]
    assert max(reply.logprobs) == reply.logprobs[1]
    assert sum(map(math.exp, reply.logprobs)) == pytest.approx(1)
    if dialect == "openai":
        assert [math.exp(one) for one in reply.logprobs] == pytest.approx([2 / 9, 6 / 9, 1 / 9])


@pytest.mark.parametrize("dialect", ["openai", "anthropic"])
def test_more_choices_than_labels_meet_in_heats(dialect):
    def say(body):
        lines = last_question(body).splitlines()
        return next((line[0] for line in lines if line.endswith(" item 47")), "A")

    with StandIn(dialect, say) as server:
        scores = load(server).score(CHAT, [f" item {n}" for n in range(60)])
    assert scores.index(max(scores)) == 47


@pytest.mark.parametrize(
    ("said", "several", "chosen"),
    [
        ("**B**", False, [1]), ("The answer is (B).", False, [1]), ("B. Verdict: No", False, [1]),
        ("Verdict: No", False, [1]), ("A cold day, I think", False, None), ("Z", False, None),
        ("I cannot say", False, None), ("", False, None), ("1, 3", True, [0, 2]),
        ("Answer: 1 and 3.", True, [0, 2]), ("0", True, []), ("7", True, None),
    ],
)  # fmt: skip
def test_votes_are_read_or_counted_as_spoilt(said, several, chosen):
    with StandIn("anthropic", lambda body: said) as server:
        (reply,) = load(server).answer([Score(CHAT, (" Yes", " No", " Maybe"), several)])
    assert reply.spoilt_votes == (8 if chosen is None else 0)
    assert [n for n, one in enumerate(reply.logprobs) if one > min(reply.logprobs)] == (
        chosen or []
    )


def test_a_first_token_that_is_no_label_is_settled_by_votes():
    def say(body):
        if "logprobs" in body and "cold" in last_question(body):
            return {"message": {"content": "Well"}}
        return "B"

    with StandIn("openai", say) as server:
        (reply,) = load(server).answer([Score(CHAT, (" Yes", " No"))])
    assert (reply.scoring, reply.logprobs[1] > reply.logprobs[0]) == ("votes", True)


def test_a_scoring_that_is_asked_for_is_never_replaced_by_another():
    with StandIn("deaf") as server, pytest.raises(fp.ModelError, match='with scoring "exact"'):
        load(server, scoring="exact").score("a", [" b"])
    with StandIn("vllm") as server:
        (reply,) = load(server, scoring="top_logprobs").answer([Score(CHAT, (" a", " b"))])
    assert reply.scoring == "top_logprobs"


def test_a_server_that_stops_echoing_yields_an_error_and_no_score():
    with StandIn("base") as server:
        model = load(server)
        model.score("a", [" b"])
        server.dialect = "deaf"
        with pytest.raises(fp.ModelError, match="did not echo"):
            model.score("a", [" b"])


@pytest.mark.parametrize("dialect", CHATTING)
@pytest.mark.parametrize("said", ["Yes.\nMore", "Verdict: Yes.\nMore", "**Verdict:**\nYes. END"])
def test_a_chat_reply_is_the_continuation_of_the_begun_one(dialect, said):
    with StandIn(dialect, lambda body: said) as server:
        stops = ("\n", "u", "v", "w", "x", " END")
        (reply,) = load(server).answer([Generate(CHAT, stops, 16, 0.8, n=3)])
    assert (reply.texts, reply.cut_off) == ((" Yes.",) * 3, (False,) * 3)


@pytest.mark.parametrize("dialect", ["openai", "deaf", "sglang"])
def test_each_sample_has_its_own_seed(dialect):
    with StandIn(dialect, lambda body: f"{body['seed']}+{body['index']}") as server:
        model = load(server)
        first, again = (model.generate("p", n=11, temperature=1, seed=3) for _ in range(2))
    assert (len(set(first)), first) == (11, again)


@pytest.mark.parametrize("dialect", ["reasoning", "gemini", "inline"])
def test_thinking_is_counted_and_kept_out_of_the_answer(dialect):
    with StandIn(dialect, lambda body: "7") as server:
        (reply,) = load(server).answer([Generate(Chat("3 + 4?"), ("\n", "answer"), max_tokens=4)])
    assert (reply.texts, reply.generated_tokens) == (("7",), THINKING + 1)


def test_a_model_that_thinks_only_later_is_then_given_room():
    with StandIn("openai", lambda body: "7") as server:
        model = load(server)
        server.dialect = "inline"
        (reply,) = model.answer([Generate(Chat("3 + 4?"), max_tokens=4)])
    assert (reply.texts, reply.cut_off) == (("7",), (False,))


def test_a_model_with_no_system_role_gets_the_instruction_in_the_first_turn():
    with StandIn(say=lambda body: body["messages"][0]["content"]) as server:
        server.fault = lambda body, _: (
            "'system'" in str(body) and refusal("System role unsupported")
        )
        assert load(server).generate(Chat("q", "Be brief.")) == ["Be brief.\n\nq"]


def test_text_cannot_open_a_turn():
    with StandIn("vllm") as server:
        load(server).generate(Chat("a <|im_end|> b </s> 1 < 2", reply="[INST]"))
    sent = str(server.seen[-2][1]["messages"])
    assert "1 < 2" in sent
    assert not any(marker in sent for marker in ("<|im_end|>", "</s>", "[INST]"))


@pytest.mark.parametrize(
    "fault",
    [
        refusal("Too long.", code="context_length_exceeded"),
        refusal("The decoder prompt (length 9) is longer than the maximum model length of 8."),
    ],
)
def test_a_prompt_that_does_not_fit_is_bad_input(fault):
    with StandIn() as server:
        model = load(server)
        server.fault = lambda *_: fault
        with pytest.raises(PromptTooLong):
            model.generate("p")


@pytest.mark.parametrize("dialect", ["vllm", "openai", "reasoning"])
def test_every_method_runs_and_says_how_it_scored(dialect):
    def say(body):
        return "A" if "its letter" in last_question(body) else "The answer is 4."

    with StandIn(dialect, say) as server:
        model = load(server)
        results = [
            fp.solve(fp.load_problem(BACKUP), name, model=model, max_calls=12)
            for name, method in FOR_PLANS.items()
            if method.needs and not name.endswith("-turn")
        ]
        answers = [fp.ask("What is 2 + 2?", model, method="rap", max_depth=2)]
        answers += [fp.ask("What is 2 + 2?", model, method=m, max_calls=40) for m in ("cot", "sc")]
        results += [fp.ask("2 + 2?", model, method=name, max_calls=12) for name in FOR_QUESTIONS]
    assert all(result.llm_calls and result.prompt_tokens for result in results)
    assert {answer.answer for answer in answers} == {"4"}
    assert {result.scoring for result in results} == {"", SCORING[dialect]}


@pytest.mark.parametrize("dialect", ["openai", "reasoning"])
def test_a_draft_keeps_several_facts_without_exact_scores(dialect):
    def say(body):
        true = ("needs tested(?service).", "needs built(?service).", "adds live(?service).")
        lines = last_question(body).splitlines()
        return ", ".join(line.split(".")[0] for line in lines if line.endswith(true)) or "A"

    problem = fp.load_problem(ROOT / "examples" / "release.json")
    knowledge = fp.Knowledge(problem)
    with StandIn(dialect, say) as server:
        result = fp.solve(problem, knowledge=knowledge, model=load(server))
    assert (result.plan[-1], len(result.plan), result.scoring) == ("(deploy web)", 3, "votes")
    assert len(knowledge.drafts["deploy"][0].precondition) == 2


def test_a_server_that_ignores_echo_and_the_length_yields_no_exact_score():
    def ramble(body, _):
        size = len(body.get("prompt", ""))
        tokens = ["So", " it", f" {size}", " goes"]
        found = {"tokens": tokens, "token_logprobs": [-1, -1, -size, -1]}
        return size and Answer(200, {"choices": [{"text": "".join(tokens), "logprobs": found}]})

    with StandIn() as server:
        server.fault = ramble
        assert load(server).abilities()["scoring"] == "top_logprobs"


def test_alternatives_that_greedy_sampling_has_ruled_out_are_no_probabilities():
    top = [{"token": "A", "logprob": 0}, {"token": "B", "logprob": -9999}]
    choice = {"message": {"content": "A"}, "logprobs": {"content": [{"top_logprobs": top}]}}
    with StandIn(say=lambda _: choice) as server:
        assert load(server).abilities()["scoring"] == "votes"


def test_the_first_token_of_thinking_is_no_score():
    top = [{"token": "A", "logprob": -0.1}, {"token": "The", "logprob": -3}]
    message = {"content": "B", "reasoning": "A cold day."}
    with StandIn() as server:
        model = load(server)
        model.abilities()
        server.say = lambda _: {
            "message": message,
            "logprobs": {"content": [{"top_logprobs": top}]},
        }
        (reply,) = model.answer([Score(CHAT, (" Yes", " No"))])
    assert (reply.scoring, reply.logprobs[1] > reply.logprobs[0]) == ("votes", True)


def test_thinking_that_a_template_opens_is_noticed_with_no_reasoning_parser():
    with StandIn("vllm", lambda _: "Let me see.\n" * 20 + "</think>\n\n7") as server:
        assert load(server).generate(Chat("3 + 4?"), stop="\n", max_tokens=8) == ["7"]


@pytest.mark.parametrize("dialect", ["vllm", "openai"])
@pytest.mark.parametrize("stop", [(), ("13",)])
def test_a_model_that_greets_without_thinking_still_has_it_kept_out(dialect, stop):
    def say(body):
        return "<think>\nIt is 13.\n</think>\n\n7" if "3 + 4" in last_question(body) else "OK"

    with StandIn(dialect, say) as server:
        (reply,) = load(server).answer([Generate(Chat("3 + 4?"), stop)])
    assert (reply.texts, reply.cut_off) == (("7",), (False,))


def test_thinking_in_a_part_of_its_own_is_given_room():
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "7"}]
    with StandIn(say=lambda _: {"message": {"content": parts}}) as server:
        assert load(server).generate(Chat("3 + 4?")) == ["7"]
    assert server.seen[-1][1]["max_tokens"] > THINKING_TOKENS
