"""all-MiniLM-L6-v2 as Transformers.js publishes it, quantized dynamically."""

from pathlib import Path

import numpy as np

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENS = 16
MACS = 169_869_312
"""For one sentence."""


def download(file="onnx/model_quantized.onnx"):
    from huggingface_hub import hf_hub_download  # slow to import, and most runs skip these tests

    return Path(hf_hub_download(REPOSITORY, file))


def encode(*sentences):
    """The three inputs, in the graph's order."""
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(download("tokenizer.json"))).compile()
    sizes = {"padding": Padding(length=TOKENS), "truncation": Truncation(TOKENS)}
    encoded = tokenizer.encode_batch(sentences, **sizes)
    parts = ("ids", "attention_mask", "type_ids")
    return [np.array([getattr(each, part) for each in encoded]) for part in parts]


def input_flags(folder, inputs):
    """Save them for `qmac run`."""
    for number, values in enumerate(inputs):
        np.save(folder / f"input{number}.npy", values)
    return [f"--input={folder / f'input{number}.npy'}" for number in range(len(inputs))]
