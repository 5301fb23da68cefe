"""Train and quantize the built-in classifier: `python -m tests.model.network.make_digits`.

It needs scikit-learn, which ships the data: "Optical Recognition of Handwritten Digits" by
E. Alpaydin and C. Kaynak (1998), from the UCI Machine Learning Repository.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from qmac.model import calibrate, quantize, quantize_bias
from qmac.model.network.classifier import NETWORK_FILE, SAMPLES_FILE
from tests.model.network.builder import ACTIVATIONS, Builder

SEED = 0
HIDDEN = 32
HELD_OUT = 360
INK = 16


def quantized_network(images, weights, biases):
    """The .tflite file of a trained perceptron, calibrated on `images`."""
    net, reals = Builder(), images.reshape(len(images), -1)
    q = calibrate(reals, "zero-point")
    x = net.input((1, 8, 8), type="float32", name="pixels")
    x = net.operator("QUANTIZE", [x], net.tensor((1, 8, 8), q.scale, q.zero_point, name="codes"))
    row = net.tensor((1, 64), q.scale, q.zero_point, name="row")
    x = net.operator("RESHAPE", [x, net.constant([1, 64])], row)
    for name, w, bias in zip(("hidden", "logits"), weights, biases, strict=True):
        qw = calibrate(w.T, "absmax", axis=0)
        operands = [
            x,
            net.constant(quantize(w.T, qw).values, qw.scale),
            net.constant(quantize_bias(bias, q.scale, qw.scale), q.scale * qw.scale),
        ]
        reals, activation = reals @ w + bias, ACTIVATIONS.NONE
        if name == "hidden":
            reals, activation = reals.clip(0), ACTIVATIONS.RELU
        q = calibrate(reals, "zero-point")
        y = net.tensor((1, len(bias)), q.scale, q.zero_point, name=name)
        x = net.operator("FULLY_CONNECTED", operands, y, fusedActivationFunction=activation)
    net.operator("SOFTMAX", [x], net.tensor((1, 10), 1 / 256, -128, name="scores"), beta=1.0)
    return net.file()


def main():
    data = load_digits()
    images, samples, targets, labels = train_test_split(
        data.images, data.target, test_size=HELD_OUT, random_state=SEED, stratify=data.target
    )
    perceptron = MLPClassifier([HIDDEN], alpha=0.01, max_iter=1000, random_state=SEED)
    perceptron.fit(images.reshape(-1, 64) / INK, targets)
    first, second = perceptron.coefs_
    NETWORK_FILE.write_bytes(
        quantized_network(images, [first / INK, second], perceptron.intercepts_)
    )
    np.savez_compressed(SAMPLES_FILE, samples=samples.astype("u1"), labels=labels.astype("u1"))
    accuracy = perceptron.score(samples.reshape(-1, 64) / INK, labels)
    print(f"Wrote {NETWORK_FILE}. Before quantization its accuracy is {accuracy:.1%}.")


if __name__ == "__main__":
    main()
