"""Against llama.cpp and Ollama themselves, with SmolLM2-135M-Instruct."""

import json
import math
import shutil

import pytest
from samples import BACKUP, ROOT
from servers import SMALL, THREADS, converted, llama_server, ollama, require

import foreplan as fp
from foreplan.core.errors import PromptTooLong
from foreplan.core.model import Chat, Generate, Score

KEY = "local-key-0123456789"
CHAT = Chat("Is ice cold?", "Be brief.", (("Is fire cold?", "Answer: No"),), "Answer:")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf")
    yield path
    shutil.rmtree(path)


def started(folder, kind):
    require("llama-server")
    flags = ["-t", THREADS, "-c", 8192, "-np", 4, "-fa", "off", "--api-key", KEY]
    return llama_server(converted(folder, kind), *flags, "--alias", "small")


@pytest.fixture(scope="module")
def url(folder):
    with started(folder, "Q8_0") as address:
        yield address


@pytest.fixture(scope="module")
def served(url):
    return fp.load_model("openai:small", base_url=url, api_key=KEY)


@pytest.fixture(scope="module")
def f16(folder):
    with started(folder, "F16") as address:
        yield fp.load_model("openai:small", base_url=address, api_key=KEY)


@pytest.fixture(scope="module")
def local(f16):
    return fp.load_model(SMALL, dtype="float32")


@pytest.mark.parametrize(
    "asked",
    [
        Score(CHAT, (" Yes", " No", "", " Yes, very cold.", " Yes, very hot.")),
        Score("Answer: ", ("yes", "no")),
        # Asked for by a grammar, these tokens would end the server.
        Score("The capital is", (" 東 ok", " Paris<|im_end|>\nx")),
    ],
)
def test_scores_are_within_a_tenth_of_a_nat_of_float32(f16, local, asked):
    (found,), (expected,) = f16.answer([asked]), local.answer([asked])
    assert found.logprobs == pytest.approx(expected.logprobs, abs=0.1)
    assert (found.scoring, found.prompt_tokens) == ("exact", expected.prompt_tokens)


def test_it_writes_and_ranks_as_the_engine_does(f16, local):
    requests = [Generate("1, 2, 3,", ("6",)), Generate(CHAT, max_tokens=1, n=2)]
    assert f16.answer(requests) == local.answer(requests)
    expected = local.next_token_probs("The capital of France is", 3)
    assert f16.next_token_probs("The capital of France is", 3) == pytest.approx(expected, 0.05)


def test_more_samples_than_slots_differ_and_are_all_counted(served):
    (reply,) = served.answer([Generate("Once upon a time, a", (), 3, 1.5, n=6)])
    assert (len(set(reply.texts)), reply.generated_tokens) == (6, 18)


def test_siblings_compute_their_common_prefix_once(served):
    served.abilities()
    before = served.stats["computed prompt tokens"]
    story = "Ann stacks a red block on a blue one. " * 10
    replies = served.answer([Score(f"{story}{n}:", (" Yes", " No")) for n in "abcd"])
    assert served.stats["computed prompt tokens"] - before < 1.3 * replies[0].prompt_tokens


def test_its_refusals_name_their_cause(url, served):
    with pytest.raises(PromptTooLong):
        served.score("a " * 3000, [" b"])
    with pytest.raises(fp.ModelError, match="Check OPENAI_API_KEY"):
        fp.load_model("openai:small", base_url=url, api_key="wrong")


def test_rap_runs_from_the_command_line(url, cli):
    flags = ["--method", "rap", "--model", "openai:small", "--base-url", url, "--json"]
    done = cli("solve", BACKUP, *flags, "--iterations", 3, OPENAI_API_KEY=KEY)
    result = json.loads(done.stdout)
    assert (result["verified"], result["scoring"]) == (True, "exact")
    assert result["llm_calls"] > 0


def test_a_tool_with_no_rules_gets_a_draft(served):
    problem = fp.load_problem(ROOT / "examples" / "release.json")
    knowledge = fp.Knowledge(problem)
    result = fp.solve(problem, knowledge=knowledge, model=served, drafts=1)
    assert (result.scoring, result.verified) == ("exact", False)
    assert knowledge.drafts["deploy"][0].effect


def test_the_agent_reaches_a_goal_through_a_tool_with_no_rules(served):
    facts = {"tested(api)"}

    def deploy(service: str) -> None:
        """Make a tested service deployed."""
        facts.add(f"deployed({service})")

    agent = fp.Agent([deploy], lambda: facts, model=served, approve=lambda request: True)
    outcome = agent.run(["deployed(api)"])
    assert outcome.verified
    assert outcome.llm_calls > 0


def test_ollama_scores_by_top_logprobs_and_writes_each_sample(folder):
    require("ollama")
    with ollama(converted(folder, "F16"), folder) as address:
        with pytest.raises(fp.ModelError, match="not found"):
            fp.load_model("openai:large", base_url=address)
        model = fp.load_model("openai:small", base_url=address)
        scores, text = model.answer([Score(CHAT, (" Yes", " No")), Generate(CHAT, (), 8, 1.5, n=3)])
        result = fp.solve(fp.load_problem(BACKUP), "rap", model=model, iterations=1)
    assert "top_logprobs" in result.scoring
    assert scores.scoring == "top_logprobs"
    assert sum(map(math.exp, scores.logprobs)) == pytest.approx(1)
    assert len(set(text.texts)) > 1
