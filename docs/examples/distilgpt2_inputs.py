"""Run distilgpt2 on a sentence, and save what goes into each of its 24 linear layers.

It writes inputs.safetensors, whose tensors have the names of the weights that they multiply, and
downloads model.safetensors (353 MB) beside it. It needs huggingface_hub and tokenizers 1.0.
"""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

TEXT = (
    "The river rose all night, and by morning the old bridge was closed. People from the "
    "village stood on the bank and watched the water carry branches, barrels and a small red "
    "boat down toward the sea."
)
BLOCKS, HEADS = 6, 12

weights = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors", local_dir="."))
tokenizer = Tokenizer.from_pretrained("distilbert/distilgpt2").compile()
inputs = {}


def linear(name, x):
    inputs[f"{name}.weight"] = x.astype(np.float32, order="C")
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def normalize(name, x):
    standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(packed):
    tokens = len(packed)
    q, k, v = packed.reshape(tokens, 3, HEADS, -1).transpose(1, 2, 0, 3)
    scores = np.where(np.tri(tokens), q @ k.mT / np.sqrt(q.shape[-1]), -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return (shares / shares.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(tokens, -1)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


ids = list(tokenizer.encode(TEXT).ids)
h = weights["transformer.wte.weight"][ids] + weights["transformer.wpe.weight"][: len(ids)]
for block in (f"transformer.h.{number}" for number in range(BLOCKS)):
    attended = attend(linear(f"{block}.attn.c_attn", normalize(f"{block}.ln_1", h)))
    h = h + linear(f"{block}.attn.c_proj", attended)
    widened = gelu(linear(f"{block}.mlp.c_fc", normalize(f"{block}.ln_2", h)))
    h = h + linear(f"{block}.mlp.c_proj", widened)
save_file(inputs, "inputs.safetensors")

following = weights["transformer.wte.weight"] @ normalize("transformer.ln_f", h)[-1]
print(
    f"{len(ids)} tokens; the model would go on with {tokenizer.decode([int(following.argmax())])!r}"
)
