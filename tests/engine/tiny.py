"""Tiny random models and tokenizers, and the slow, obvious way to ask them."""

import copy

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from foreplan.engine.model import LocalModel

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
SPECIALS = ["<pad>", "<s>", "</s>"]


def _wrapped(backend, **settings):
    backend.add_special_tokens(SPECIALS)
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", **settings
    )


def byte_tokenizer(**settings):
    """A token for each byte, after a BOS."""
    names = [*SPECIALS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({name: i for i, name in enumerate(names)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return _wrapped(backend, **settings)


def sentencepiece_tokenizer(**settings):
    """Like Llama 2's: a space is added before a text, and stripped again in decoding."""
    merges = [("▁", "a"), ("▁", "b"), ("a", "b"), ("▁a", "b")]
    names = [*SPECIALS, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b"]
    names += ["".join(pair) for pair in merges]
    vocabulary = {name: i for i, name in enumerate(names)}
    backend = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return _wrapped(backend, **settings)


def random_module(kind="llama", **settings):
    sizes = {
        "vocab_size": 259,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 512,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    chosen = {name: value for name, value in {**sizes, **settings}.items() if value is not None}
    torch.manual_seed(0)
    module = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **chosen)).eval()
    # Fresh weights are so small and regular that a wrong mask or a lost bias would hardly show.
    for weight in module.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    return module


class Reference:
    """Whole forward passes of the stock model, with no cache."""

    def __init__(self, module, tokenizer=None):
        self.module, self.tokenizer = module, tokenizer or byte_tokenizer()

    def engine(self, memory=10**7, to="cpu"):
        def load():
            return copy.deepcopy(self.module).to(to)

        return LocalModel(load, self.tokenizer, name="tiny", identity="", memory=memory)

    @torch.no_grad()
    def logprobs(self, ids):
        return self.module(torch.tensor([ids]), use_cache=False).logits[0].log_softmax(-1)

    def score(self, prompt, continuation, start=None):
        ids = self.tokenizer(prompt + continuation).input_ids
        start = start or len(self.tokenizer(prompt).input_ids)
        logprobs = self.logprobs(ids)
        return sum(logprobs[i - 1, ids[i]].item() for i in range(start, len(ids)))

    def greedy(self, prompt, count):
        ids = self.tokenizer(prompt).input_ids
        start = len(ids)
        for _ in range(count):
            if (token := int(self.logprobs(ids)[-1].argmax())) == self.tokenizer.eos_token_id:
                break
            ids.append(token)
        return self.tokenizer.decode(ids[start:], clean_up_tokenization_spaces=False)
