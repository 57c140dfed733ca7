import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import BACKUP
from servers import free_port
from standin import DROP, HANG, Answer, StandIn, failing, last_question, refusal

import foreplan as fp
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.model import Generate, ModelUnavailable
from foreplan.lm.server import connection
from foreplan.lm.server.gate import Gate

KEY = "sk-test-0123456789abcdef"


def load(server, **settings):
    return fp.load_model("openai:toy", base_url=server.url, **settings)


def verdict(body):
    return f"The answer is {len(last_question(body)) % 2 == 0}."


def rows(folder):
    lines = (folder / "results.jsonl").read_text().splitlines()
    return [json.loads(line) | {"seconds": 0} for line in lines]


def test_requests_overlap_up_to_the_bound_and_no_further():
    with StandIn(delay=0.01) as server:
        model, six = load(server, concurrency=6), threading.Barrier(6)
        server.fault = lambda *_: six.wait(30) and None
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(model.answer, [[Generate(f"p{n}") for n in range(9)]] * 4))
    assert server.most_at_once == 6


def test_waiting_requests_go_out_in_the_order_of_their_prompts():
    with StandIn(say=lambda body: last_question(body).upper()) as server:
        prompts = ["b2", "a1", "b1", "a2"]
        replies = load(server, concurrency=1).answer([Generate(prompt) for prompt in prompts])
    assert [reply.texts[0].strip().lower() for reply in replies] == prompts
    assert [last_question(body) for _, body, _ in server.seen[-4:]] == sorted(prompts)


def test_an_early_prompt_cannot_starve_a_late_one_and_a_cancelled_one_frees_its_place():
    gate, order = Gate(1), []

    async def ask(prompt, times=1):
        for _ in range(times):
            async with gate.turn(prompt):
                order.append(prompt)
                await asyncio.sleep(0)

    async def main():
        tasks = [asyncio.create_task(ask(*one)) for one in (("a", 3), ("a", 3), ("m",), ("z",))]
        await asyncio.sleep(0)
        tasks[2].cancel()
        await asyncio.wait(tasks, timeout=30)

    asyncio.run(main())
    assert order == list("aazaaaa")


def test_retry_after_is_honoured():
    with StandIn() as server:
        model = load(server)
        server.fault = lambda _, attempt: attempt == 1 and Answer(429, {}, retry_after=1)
        assert model.generate(fp.Chat("q")) == ["OK"]
    assert server.seen[-1][2] - server.seen[-2][2] >= 1


def test_a_fifth_of_all_requests_failing_changes_no_row(tmp_path):
    for share in (0, 0.2):
        with StandIn(say=verdict) as server:
            server.fault = failing(share)
            model = load(server)
            methods = "cot,rap:iterations=1:max_depth=2"
            fp.benchmark("logic", methods, tmp_path / str(share), model=model, limit=16)
    assert model.stats["busy or failed"] and model.stats["garbled"]
    assert rows(tmp_path / "0") == rows(tmp_path / "0.2")


def test_a_request_that_hangs_is_sent_again_and_a_deadline_ends_the_wait():
    with StandIn() as server:
        model, patient = load(server, request_timeout=1), load(server, concurrency=1)
        server.fault = lambda _, attempt: attempt == 1 and HANG
        assert model.generate(fp.Chat("a"), seed=0) == ["OK"]
        with pytest.raises(OutOfBudget):
            patient.answer([Generate("b")], Deadline(0.2))
        assert patient.answer([Generate("b")], Deadline(30))


@pytest.mark.parametrize(
    "body", [b"", b"<html>", b"[]", b'{"choices": []}', b'{"choices": [{"message": 3}]}', b"\xff"]
)
def test_garbage_is_an_error_of_the_model(body):
    with StandIn() as server:
        model = load(server, retries=1)
        server.fault = lambda *_: Answer(200, body)
        with pytest.raises(fp.ModelError, match="garbage"):
            model.generate("p")


@pytest.mark.parametrize(
    ("kind", "choice"),
    [
        ("empty", {"message": {"content": None}, "finish_reason": "stop"}),
        ("cut off", {"message": {"content": "The answer is 4"}, "finish_reason": "length"}),
        ("refused", {"message": {"content": "The answer is 4.", "refusal": "No."}}),
        ("refused", {"finish_reason": "content_filter"}),
        ("refused", refusal("Filtered.", code="content_filter")),
    ],
)
def test_an_empty_cut_off_or_refused_reply_is_counted_and_is_no_answer(kind, choice):
    with StandIn() as server:
        model = load(server)
        server.say, server.fault = (
            lambda _: choice,
            lambda *_: isinstance(choice, Answer) and choice,
        )
        answer = fp.ask("What is 2 + 2?", model, method="sc", samples=3)
    assert (answer.status, answer.unusable_replies, model.stats[kind]) == ("unreadable", 3, 3)


@pytest.mark.parametrize(
    ("dialect", "name", "path", "key", "cause"),
    [
        ("openai", "toy", "/v1", KEY + "x", "401: Incorrect API key"),
        ("openai", "toy", "/v1", "", "Set OPENAI_API_KEY"),
        ("gemini", "toy", "/v1", KEY + "x", "Check OPENAI_API_KEY"),
        ("openai", "toys", "/v1", KEY, 'does not exist. Did you mean "toy"?'),
        ("openai", "toy", "", KEY, "end in /v1"),
    ],
)
def test_a_wrong_key_model_or_path_fails_with_no_retry(dialect, name, path, key, cause):
    with StandIn(dialect, key=KEY) as server, pytest.raises(ModelUnavailable) as caught:
        fp.load_model(f"openai:{name}", base_url=server.url[:-3] + path, api_key=key)
    assert cause in str(caught.value)
    assert len(server.seen) <= 4
    assert "cdef" not in str(caught.value) + repr(caught.value.__context__)


def test_a_dead_address_is_exit_code_3_and_leaves_no_folder(cli, tmp_path):
    url = f"http://127.0.0.1:{free_port()}/v1"
    done = cli(*"bench logic --method cot --model openai:toy --out o".split(), OPENAI_BASE_URL=url)
    assert (done.returncode, (tmp_path / "o").exists()) == (3, False)
    assert f"{url}: connection refused" in done.stderr


def test_a_spent_quota_is_not_waited_for():
    with StandIn() as server:
        model = load(server)
        server.fault = lambda *_: refusal("Pay up.", 429, code="insufficient_quota")
        with pytest.raises(ModelUnavailable, match="Pay up"):
            model.generate("p")
    assert max(server.attempts.values()) == 1


def test_nothing_goes_to_a_place_that_was_not_named(monkeypatch):
    with StandIn() as server, StandIn() as other:
        for name in ("HTTP_PROXY", "http_proxy", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url)
        model = load(server)
        server.fault = lambda *_: Answer(307, {}, location=f"{other.url}/chat/completions")
        with pytest.raises(ModelUnavailable, match="not followed"):
            model.generate("p")
    assert not other.seen


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_url": None}, "needs its server"),
        ({"base_url": "127.0.0.1:1"}, "must be an address"),
        ({"base_url": "http://127.0.0.1:port"}, "must be an address"),
        ({"base_url": "http://127.0.0.300/v1"}, "must be an address"),
        ({"base_url": "http://127.0.0.1:1/\udcff"}, "must be an address"),
        ({"base_url": f"http://me:{KEY}@127.0.0.1:1"}, "cannot hold a password"),
        ({"base_url": f"http://127.0.0.1:1/v1?key={KEY}"}, "cannot hold a password"),
        ({"api_key": f"{KEY}\nX: 1"}, "holds a space"),
        ({"concurrency": 0}, "concurrency must"),
        ({"request_timeout": float("nan")}, "request_timeout must"),
        ({"scoring": "best"}, "unknown scoring"),
        ({"dtype": "float32"}, "for a local model"),
    ],
)
def test_bad_settings_are_refused_without_quoting_a_key(settings, message, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with StandIn() as server, pytest.raises(fp.InputError, match=message) as caught:
        fp.load_model("openai:toy", **{"base_url": server.url} | settings)
    assert KEY not in str(caught.value)
    assert not server.seen


def test_a_key_reaches_no_file_or_log_even_if_the_server_repeats_it(cli, tmp_path):
    with StandIn(say=lambda body: f"The key is {KEY}. The answer is true.", key=KEY) as server:
        server.fault = lambda *_: len(server.seen) == 4 and refusal(f"Bad header: {KEY}")
        command = "bench logic --method cot --model openai:toy --limit 4 --workers 1 --out o"
        done = cli(
            *command.split(), "--base-url", server.url, OPENAI_API_KEY=KEY, OPENAI_LOG="debug"
        )
    assert (done.returncode, "Bad header: [key]" in rows(tmp_path / "o")[1]["error"]) == (3, True)
    written = b"".join(path.read_bytes() for path in (tmp_path / "o").iterdir())
    assert b"The key is [key]" in written
    assert KEY.encode() not in written + (done.stdout + done.stderr).encode()


def test_a_run_that_loses_its_server_resumes_on_another_and_asks_nothing_twice(cli, tmp_path):
    def bench(server, out):
        command = "bench logic --method ltm --model openai:toy --limit 8 --retries 0 --workers 1"
        return cli(*command.split(), "--base-url", server.url, "--out", out)

    with StandIn(say=verdict) as whole, StandIn(say=verdict) as lost, StandIn(say=verdict) as new:
        assert bench(whole, "whole").returncode == 0
        lost.fault = lambda *_: len(lost.seen) > 11 and DROP
        stopped = bench(lost, "parts")
        assert (stopped.returncode, "Not complete" in stopped.stdout) == (3, True)
        assert "resumes" in stopped.stderr
        assert 0 < len(rows(tmp_path / "parts")) < 8
        assert bench(new, "parts").returncode == 0
    assert rows(tmp_path / "parts") == rows(tmp_path / "whole")
    assert 11 + len(new.seen) - 2 == len(whole.seen)  # Each start lists the models, and greets.


def test_ctrl_c_ends_a_run_on_a_hanging_server_and_prints_the_rows_so_far(tmp_path):
    command = "-m foreplan bench logic --method cot --model openai:toy --workers 1 --json --out o"
    with StandIn(say=verdict) as server:
        hanging = threading.Event()
        server.fault = lambda *_: len(server.seen) > 5 and (hanging.set() or HANG)
        with subprocess.Popen(
            [sys.executable, *command.split()],
            cwd=tmp_path,
            env=os.environ | {"OPENAI_BASE_URL": server.url},
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert hanging.wait(60)
            process.send_signal(signal.SIGINT)
            summary = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, summary["stopped_because"]) == (130, "the run was interrupted")
    assert summary["methods"][0]["problems"] in (2, 3)


def test_a_run_on_a_server_replays_with_its_scoring_and_no_server(tmp_path):
    problem = fp.load_problem(BACKUP)
    with StandIn("anthropic") as server:
        first = fp.solve(problem, "rap", model=fp.CachedModel(load(server), tmp_path / "c"))
    again = fp.solve(problem, "rap", model=fp.CachedModel("openai:toy", tmp_path / "c"))
    assert (again.plan, again.scoring) == (first.plan, "votes")


def test_a_server_that_fails_its_first_request_ends_the_run_and_not_each_row():
    with StandIn() as server, pytest.raises(ModelUnavailable, match="cannot load"):
        server.fault = lambda body, _: body and refusal("The runner cannot load it.", 500)
        load(server, retries=0)


@pytest.mark.parametrize("dialect", ["openai", "vllm"])
@pytest.mark.parametrize("ending", ["abort", "error"])
def test_a_reply_that_the_server_gave_up_on_is_asked_for_again(dialect, ending):
    half = {"text": "1", "message": {"content": "1"}, "finish_reason": ending}
    with StandIn(dialect, lambda _: "12") as server:
        model = load(server)
        server.fault = lambda body, attempt: (
            attempt == 1 and "max_tokens" in body and Answer(200, {"choices": [half]})
        )
        assert model.generate(fp.Chat("3 x 4?"), seed=0) == ["12"]


@pytest.mark.parametrize("fault", [refusal("Down.", 500), refusal("Gone.", 404), Answer(200, b"<")])
def test_a_server_that_is_down_during_the_trial_does_not_get_a_worse_scoring(fault):
    with StandIn("vllm") as server:
        model = load(server, retries=0)
        server.fault = lambda *_: fault
        with pytest.raises(ModelUnavailable):
            model.abilities()
        server.fault = lambda *_: None
        assert model.abilities()["scoring"] == "exact"


def test_a_key_in_the_base_url_is_not_shown():
    with StandIn() as server:
        respond = server.respond
        server.respond = lambda path, *rest: respond(path.removeprefix(f"/{KEY}"), *rest)
        url = server.url.replace("/v1", f"/{KEY}/v1")
        model = fp.load_model("openai:toy", base_url=url, api_key=KEY, retries=0)
        assert model.abilities()["address"].endswith("/[key]/v1")
        for fault in (DROP, refusal("No.", param=KEY), Answer(200, b"<")):
            server.fault = lambda *_, fault=fault: fault
            with pytest.raises(fp.ModelError, match=r"/\[key\]/v1"):
                model.generate("p")


@pytest.mark.parametrize("spelling", [r"ab\/cd+0123456789", r"ab/cd\u002B0123456789"])
def test_a_key_is_removed_however_json_spells_it(spelling):
    body = '{"choices": [{"message": {"content": "KEY"}}]}'.replace("KEY", spelling)
    with StandIn() as server:
        model = load(server, api_key="ab/cd+0123456789", retries=0)
        server.fault = lambda *_: Answer(200, body.encode())
        assert model.generate("p") == [" [key]"]
        server.fault = lambda *_: Answer(200, body[:-1].encode())
        with pytest.raises(fp.ModelError, match=r'"\[key\]"'):
            model.generate("p")


def test_every_name_of_this_machine_is_reached_without_a_proxy():
    # Servers print 0.0.0.0 as their address, and people copy it.
    hosts = ["0.0.0.0", "[::]", "[::1]", "127.0.0.2", "localhost.", "llm.localhost"]
    assert all(connection._is_this_machine(f"http://{host}:1/v1") for host in hosts)
    assert not connection._is_this_machine("http://localhost.example/v1")


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_a_proxy_that_cannot_be_used_is_bad_input(scheme, monkeypatch):
    monkeypatch.setattr(connection, "_is_this_machine", lambda _: False)
    monkeypatch.setitem(sys.modules, "socksio", None)
    with StandIn() as server, pytest.raises(fp.InputError, match="proxy") as caught:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("all_proxy", f"{scheme}://me:secret@127.0.0.1:{server.server_port}")
        load(server)
    assert "secret" not in str(caught.value)


def test_the_root_of_a_server_is_on_its_host():
    assert connection.Connection("http://v1", "", 1, 1, 0).root == "http://v1"


def test_llama_cpp_lists_its_samples_and_an_empty_list_is_garbage():
    counts = {"tokens_predicted": 1, "tokens_evaluated": 1, "timings": {}}
    bodies = {
        "/v1/models": {"data": [{"id": "toy", "owned_by": "llamacpp"}]},
        "/v1/chat/completions": {"choices": [{}]},
        "/props": {"total_slots": 2},
        "/apply-template": {"prompt": "walrus"},
        "/completion": [counts | {"content": text, "stop_type": "eos"} for text in "ab"],
    }
    with StandIn() as server:
        server.respond = lambda path, *_: bodies[path]
        model = load(server, retries=0)
        assert model.generate("p", n=2, temperature=1) == ["a", "b"]
        bodies["/completion"] = []
        with pytest.raises(fp.ModelError, match="garbage"):
            model.generate("p")
