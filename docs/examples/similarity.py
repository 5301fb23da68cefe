"""The similarity of two sentences, by all-MiniLM-L6-v2 with its integer products on the RTL.

pip install onnx onnxruntime huggingface_hub 'tokenizers>=1'
python similarity.py "The cat sat on the mat." "A kitten is resting on a rug."
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

from qmac.model.network import load_network, run_network
from qmac.sim.engines import RtlEngine

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

sentences = sys.argv[1:]
if len(sentences) != 2:
    sys.exit("Give two sentences, each in quotes.")

network = load_network(hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
encoded = tokenizer.encode_batch(sentences, padding=Padding(pad_to_multiple_of=16))
mask = np.array([each.attention_mask for each in encoded])
inputs = {
    "input_ids": np.array([each.ids for each in encoded]),
    "attention_mask": mask,
    "token_type_ids": np.zeros_like(mask),
}

with RtlEngine("verilator") as engine:
    run = run_network(network, inputs, engine=engine)
engine.scoreboard.require_agreement()

products = [layer for layer in run.layers if layer.macs and layer.on == "verilator"]
print(f"{len(products)} layers and {sum(layer.macs for layer in products):,} MACs ran on the RTL.")

# A sentence's vector is the mean over its tokens, and the similarity is the cosine between two.
first, second = (run.output * mask[:, :, None]).sum(axis=1)
print(f"Similarity: {first @ second / np.linalg.norm(first) / np.linalg.norm(second):.3f}")
