"""Stand-ins on loopback, for faults and for the servers that cannot run here.

Each dialect follows that server's documentation or source, and has no model behind it.
"""

import json
import math
import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

OWNERS = {"vllm": "vllm", "sglang": "sglang", "anthropic": None, "gemini": "google"}
HANG, DROP = "hang", "drop"
THINKING = 40
"""The tokens that a reasoning model spends first."""


class Answer(Exception):
    def __init__(self, status, body, **headers):
        self.status, self.body, self.headers = status, body, headers


def refusal(message, status=400, **fields):
    return Answer(status, {"error": {"message": message, **fields}})


def words(text):
    return re.findall(r" ?\w+|\W", text)


def logprob(before, word):
    """The toy model's, of a word after the one before it."""
    return -1.0 - crc32(f"{before}{word}".encode()) % 50 / 10


def last_question(body):
    return body["messages"][-1]["content"]


def first_option(body):
    question = last_question(body)
    return "A" if "its letter" in question else "1" if "their numbers" in question else "OK"


class StandIn(ThreadingHTTPServer):
    """`say(body)` writes a reply. `fault(body, attempt)` may give an Answer, HANG or DROP."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, dialect="openai", say=first_option, *, key=None, delay=0.0, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.dialect, self.say, self.key, self.delay = dialect, say, key, delay
        self.fault = lambda body, attempt: None
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen, self.attempts, self.vocabulary = [], Counter(), []
        self.under_way = self.most_at_once = 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        if not self.closed.is_set():
            self.closed.set()
            self.shutdown()
            self.server_close()

    def handle_error(self, *_):
        """Clients hang up, as they should."""

    def respond(self, path, body, key):
        if self.key and key != self.key:
            if self.dialect == "gemini":
                raise Answer(400, [{"error": {"message": "Please pass a valid API key"}}])
            raise refusal(f"Incorrect API key provided: {key}, or {key[:5]}***{key[-4:]}.", 401)
        if path == "/v1/models":
            model = {"id": "toy", "owned_by": OWNERS.get(self.dialect, "system")}
            return {"data": [model]}
        if body.get("model") != "toy":
            raise refusal(f"The model `{body.get('model')}` does not exist.", 404)
        hosted = self.dialect in ("vllm", "sglang", "base")
        if path == "/v1/chat/completions":
            return self.chat(body)
        if path == "/v1/completions" and (hosted or self.dialect == "deaf"):
            return self.complete(body)
        if path == "/tokenize" and hosted:
            return self.tokenize(body)
        raise refusal("Not found.", 404)

    def check(self, body):
        dialect, n = self.dialect, body.get("n", 1)
        if dialect == "base":
            raise refusal("You must provide a chat template.")
        if "chat_template_kwargs" in body and dialect not in ("vllm", "sglang"):
            raise refusal("Unknown parameter: 'chat_template_kwargs'.")
        if body["messages"][-1]["role"] != "user" or len(body.get("stop", ())) > 4:
            raise refusal("Bad request.")
        if dialect == "reasoning":
            if "max_tokens" in body:
                raise refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
            for name in {"temperature", "stop", "logprobs", "n"} & body.keys():
                raise refusal("This parameter is not supported with this model.", param=name)
        if dialect == "anthropic" and (n > 1 or not all(map(str.strip, body.get("stop", ())))):
            raise refusal("Invalid request.")
        if dialect == "gemini":
            for name in {"seed", "logprobs"} & body.keys():
                raise Answer(400, [{"error": {"message": f'Unknown name "{name}"'}}])

    def chat(self, body):
        self.check(body)
        dialect, choices, written = self.dialect, [], 0
        thinks = THINKING * (dialect in ("reasoning", "gemini", "inline"))
        room = body.get("max_tokens", body.get("max_completion_tokens", 999)) - thinks
        for index in range(1 if dialect == "deaf" else body.get("n", 1)):
            text = self.say(body | {"index": index})
            if isinstance(text, dict):
                choices.append(text)
                continue
            for stop in body.get("stop", ()):
                text = text.partition(stop)[0]
            tokens = words(text)
            ending = "length" if len(tokens) > room else "stop"
            text = "".join(tokens[: max(0, room)])
            written += len(words(text)) + thinks
            if dialect == "inline":
                text = "<think>\nThe answer is 13.\n" + ("</think>\n\n" + text) * (room > 0)
            choices.append({"message": {"content": text}, "finish_reason": ending})
            if body.get("logprobs") and dialect not in ("anthropic", "inline"):
                labels = [text, *[label for label in "ABCD" if label != text]]
                shares = (1, 1) if dialect == "deaf" else (0.6, 0.2, 0.1, 0.05)
                top = [{"token": t, "logprob": math.log(s)} for t, s in zip(labels, shares)]  # noqa: B905
                choices[-1]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        read = len(words(str(body["messages"])))
        usage = {"prompt_tokens": read, "total_tokens": read + written}
        usage["completion_tokens"] = written - thinks * len(choices) * (dialect == "gemini")
        if dialect == "reasoning":
            usage["completion_tokens_details"] = {"reasoning_tokens": thinks}
        return {"choices": choices, "usage": usage}

    def tokenize(self, body):
        text, turns = body.get("prompt", ""), body.get("messages", [])
        goes_on = body.get("continue_final_message")
        if goes_on and body.get("add_generation_prompt", True) != (self.dialect == "sglang"):
            raise refusal("continue_final_message does not go with add_generation_prompt.")
        for turn in turns:
            text += f"#{turn['role']}\n{turn['content']}\n"
        if turns:
            text = text[:-1] if goes_on else f"{text}#assistant\n"
        with self.lock:
            self.vocabulary += set(words(text)) - set(self.vocabulary)
        return {"tokens": [self.vocabulary.index(word) for word in words(text)]}

    def complete(self, body):
        given = body["prompt"]
        prompt = words(given) if isinstance(given, str) else [self.vocabulary[i] for i in given]
        text = self.say(body | {"messages": [{"content": "".join(prompt)}], "index": 0})
        written = words(text)[: body["max_tokens"]]
        skipped = 0 if body.get("echo") and self.dialect != "deaf" else len(prompt)
        tokens = prompt + written
        logprobs = [None, *map(logprob, tokens, tokens[1:])]
        choice = {
            "text": "".join(tokens[skipped:]),
            "finish_reason": "length" if len(words(text)) > len(written) else "stop",
            "logprobs": {
                "tokens": tokens[skipped:],
                "token_logprobs": logprobs[skipped:],
                "top_logprobs": [{"b": -2.0, "a": -1.0}] * len(tokens[skipped:]),
            },
        }
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(written)}
        return {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(raw or "{}")
        with server.lock:
            server.seen.append((self.path, body, time.monotonic()))
            attempt = server.attempts[raw] = server.attempts[raw] + 1
            server.under_way += 1
            server.most_at_once = max(server.most_at_once, server.under_way)
        answer = DROP if server.closed.is_set() else server.fault(body, attempt)
        server.closed.wait(60 if answer == HANG else server.delay * bool(body))
        try:
            key = self.headers.get("authorization", "").removeprefix("Bearer ")
            answer = answer or Answer(200, server.respond(self.path, body, key))
        except Answer as error:
            answer = error
        finally:
            with server.lock:
                server.under_way -= 1
        if answer in (HANG, DROP):
            self.close_connection = True
            return
        content = (
            answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        )
        headers = {"content-type": "application/json", "content-length": len(content)}
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST


def failing(share):
    """Fails this share of all attempts, in four ways. Which ones depends on the request alone."""
    soon = {"retry_after_ms": 1}
    faults = [Answer(429, {}, **soon), Answer(500, {}, **soon), Answer(200, b'{"cho'), DROP]

    def fault(body, attempt):
        chance = random.Random(f"{body}{attempt}")
        return chance.choice(faults) if chance.random() < share else None

    return fault
