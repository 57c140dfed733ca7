import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from engine.tiny import Reference, random_module
from safetensors.torch import load_file, save_file

from foreplan.core.errors import InputError, ModelError
from foreplan.core.model import Score
from foreplan.lm.load import load_model


@pytest.fixture
def folder(tmp_path):
    plain = Reference(random_module())
    plain.module.save_pretrained(tmp_path / "model")
    plain.tokenizer.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def configure(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def python(script, **variables):
    done = subprocess.run(
        [sys.executable, "-c", "import sys; from foreplan.lm.load import load_model\n" + script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.stderr == ""
    return done.stdout.strip()


@pytest.fixture
def hub(tmp_path):
    """The settings for a stand-in hub and an empty cache. The hub answers with `hub.status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.server.asked += 1
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.asked = 404, 0
        server.settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_uniform_scores_all_alike_for_no_tokens():
    (reply,) = load_model("uniform").answer([Score("a", ("b", "much longer"))])
    assert (reply.logprobs, reply.prompt_tokens) == ((0.0, 0.0), 0)


def test_uniform_cannot_generate():
    with pytest.raises(InputError, match="cannot generate"):
        load_model("uniform").generate("a")


def test_uniform_never_imports_torch():
    assert python("load_model('uniform'); print('torch' in sys.modules)") == "False"


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setattr("foreplan.system.extras.find_spec", lambda name: name != "torch")
    with pytest.raises(InputError, match=r'needs torch: pip install "foreplan\[local\]"'):
        load_model("some/model")


def test_a_folder_loads_quietly_by_path_or_by_name(folder, capfd):
    capfd.readouterr()
    by_path, by_name = load_model(folder), load_model(str(folder), memory="1.5 MiB")
    assert by_path.name == by_name.name == str(folder)
    assert by_path.score("a", ["b"]) == by_name.score("a", ["b"])
    assert capfd.readouterr() == ("", "")


def test_identity_follows_the_weights_and_the_precision(folder):
    first = load_model(folder).identity
    assert load_model(folder).identity == first
    assert load_model(folder, dtype="bfloat16").identity != first
    random_module().save_pretrained(folder)
    assert load_model(folder).identity != first


@pytest.mark.parametrize(
    ("stored", "fast", "chosen"),
    [("bfloat16", True, "bfloat16"), ("bfloat16", False, "float32"), ("float32", True, "float32")],
)
def test_auto_is_bfloat16_only_if_weights_and_hardware_suit(
    folder, monkeypatch, stored, fast, chosen
):
    monkeypatch.setattr("foreplan.engine.loading.fast_at_bfloat16", lambda device: fast)
    configure(folder, dtype=stored)
    assert load_model(folder).dtype == chosen


def test_float16_runs(folder):
    half, full = (load_model(folder, dtype=d).score("a", ["b"]) for d in ("float16", "float32"))
    assert half == pytest.approx(full, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dtype": "float23"}, 'Did you mean "float32"'),
        ({"device": "tpu"}, "unknown device"),
        ({"device": "cuda:99"}, "not available"),
        ({"memory": "lots"}, "memory must be"),
        ({"memory": -1}, "memory must be"),
        ({"memory": 0}, "memory must be"),
        ({"memory": 100}, "one token takes"),
    ],
)
def test_bad_settings_are_refused(folder, settings, message):
    with pytest.raises(InputError, match=message):
        load_model(folder, **settings)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "a model is"),
        (None, "a model is"),
        ("openai:", "name the server"),
        ("./nowhere", "not a folder"),
        ("not/a/name", "unknown model"),
    ],
)
def test_bad_specs_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_model(spec)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "t5"}, "not a decoder-only"),
        ({"model_type": "bert"}, "not a decoder-only"),
        ({"model_type": "novel"}, "novel"),
        ({"model_type": "novel", "auto_map": {"AutoConfig": "code.Config"}}, "never run"),
        ({"num_hidden_layers": 3}, "do not match"),
        ({"intermediate_size": 50}, "do not match"),
        ({"transformers_weights": "adapter_model.bin"}, "not safetensors"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(folder, capfd, changes, message):
    configure(folder, **changes)
    capfd.readouterr()
    with pytest.raises(InputError, match=message) as caught:
        load_model(folder)
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_bad_input(folder, name):
    (folder / name).write_text("{damaged")
    with pytest.raises(InputError, match="cannot load"):
        load_model(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match="it has no"):
        load_model(folder)


def test_pickled_weights_are_never_read(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled"):
        load_model(folder)


def test_weights_that_are_not_finite_are_a_failure_of_the_model(folder):
    weights = {k: v * torch.nan for k, v in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ModelError, match="not finite"):
        load_model(folder)


@pytest.mark.parametrize(("status", "exit_code"), [(404, 2), (401, 2), (503, 3)])
def test_a_name_that_the_hub_does_not_serve_fails_before_torch_is_imported(hub, status, exit_code):
    hub.status = status
    script = """
try:
    load_model("no/such")
except Exception as error:
    print(error.exit_code, "torch" in sys.modules)
"""
    assert python(script, **hub.settings) == f"{exit_code} False"


def test_a_cached_model_loads_without_the_network(hub, folder, tmp_path):
    cached, commit = tmp_path / "hub" / "models--some--model", "0" * 40
    (cached / "refs").mkdir(parents=True)
    (cached / "refs" / "main").write_text(commit)
    (cached / "snapshots").mkdir()
    folder.rename(cached / "snapshots" / commit)
    assert python("print(load_model('some/model').name)", **hub.settings) == "some/model"
    assert hub.asked == 0
