"""Real servers on loopback, with a Llama model from the Hugging Face hub converted for them."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

from foreplan.engine.files import model_folder

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THREADS = os.environ.get("OMP_NUM_THREADS", "2")


def write_gguf(name, path):
    """In F16. It serves models of SmolLM2's kind: a Llama with that family's tokenizer."""
    import gguf
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = model_folder(name)
    module = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    config, tokenizer = module.config, AutoTokenizer.from_pretrained(folder)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for key, value in {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_dimension_count": config.head_dim,
        "rope_freq_base": config.rope_parameters["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": tokenizer.convert_ids_to_tokens(range(config.vocab_size)),
        "token_types": [
            gguf.TokenType.CONTROL if n in tokenizer.added_tokens_decoder else gguf.TokenType.NORMAL
            for n in range(config.vocab_size)
        ],
        "token_merges": [
            " ".join(pair)
            for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
        ],
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "add_bos_token": False,
        "chat_template": tokenizer.chat_template,
    }.items():
        getattr(writer, f"add_{key}")(value)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, parameter in module.named_parameters():
        values = parameter.detach()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp turns neighbouring elements of a head together, not its two halves.
            values = (
                values.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        values = values.half() if values.dim() > 1 else values
        writer.add_tensor(f"{names[key.removesuffix('.weight')]}.weight", values.numpy())
    for part in ("header", "kv_data", "tensors"):
        getattr(writer, f"write_{part}_to_file")()
    writer.close()


def converted(folder, kind, program="llama-quantize"):
    """The small model in this precision, made once in the folder."""
    path, f16 = folder / f"{kind}.gguf", folder / "F16.gguf"
    folder.mkdir(parents=True, exist_ok=True)
    if not f16.exists():
        write_gguf(SMALL, f16)
    if not path.exists():
        subprocess.run([program, f16, path, kind], check=True, capture_output=True)
    return path


def require(program):
    """Skips a test where the program is missing, except in CI, which installs it."""
    import pytest

    if not shutil.which(program):
        assert not os.environ.get("CI"), f"{program} is not on PATH"
        pytest.skip(f"needs {program} on PATH: .ci/run shows how to install it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, port, path, environment=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=environment, **quiet) as process:
        try:
            while not _answers(port, path):
                assert process.poll() is None, f"{command} ended with {process.returncode}"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()  # Killed, Ollama would leave the model's own process behind.
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def _answers(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except ConnectionError:
        return False
    finally:
        connection.close()


def llama_server(model, *flags, program="llama-server"):
    """A context that gives the base URL."""
    port = free_port()
    place = ["--host", "127.0.0.1", "--port", port, "--no-webui", "--offline"]
    return _running([program, "-m", model, *place, *flags], port, "/health")


@contextmanager
def ollama(model, home):
    """Serves the file as "small", and gives the base URL."""
    port = free_port()
    environment = os.environ | {
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    (home / "Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread {THREADS}\n")
    with _running(["ollama", "serve"], port, "/api/version", environment) as url:
        create = ["ollama", "create", "small"]
        subprocess.run(create, check=True, env=environment, cwd=home, capture_output=True)
        yield url
