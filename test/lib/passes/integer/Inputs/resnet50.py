"""Writes a 4-bit ResNet-50 in the form that Brevitas exports: resnet50.py FILE"""

import sys

import numpy as np
import onnx
from net import Net

n = Net("resnet50")


def quant(x, scale, bits, signed):
    return n.op(
        "Quant", x, scale, 0.0, float(bits), signed=signed, narrow=0, domain="onnx.brevitas"
    )


def conv(x, channels, filters, size, stride=1):
    scales = n.reals((filters, 1, 1, 1), 0.2, 0.3) / np.float32(size * channels**0.5)
    weights = quant(n.reals((filters, channels, size, size), -7, 7) * scales, scales, 4, 1)
    y = n.op("Conv", x, weights, strides=[stride] * 2, pads=[size // 2] * 4)
    return n.batch_norm(y, filters)


def relu(x):
    return quant(n.op("Relu", x), 0.27, 4, 0)


x = relu(conv(quant(n.input(n.reals((1, 3, 224, 224))), 2.0**-7, 8, 1), 3, 64, 7, 2))
x, channels = n.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
    for block in range(blocks):
        stride = 2 if block == 0 and width > 64 else 1
        y = relu(conv(relu(conv(x, channels, width, 1)), width, width, 3, stride))
        shortcut = conv(x, channels, 4 * width, 1, stride) if block == 0 else x
        x, channels = relu(n.op("Add", conv(y, width, 4 * width, 1), shortcut)), 4 * width
x = n.op("Flatten", n.op("GlobalAveragePool", x))
y = n.op("Gemm", quant(x, 0.27, 4, 0), quant(n.reals((1000, 2048)), 0.13, 4, 1), transB=1)
onnx.save(n.model([y], [np.zeros((1, 1000), np.float32)], opset=13), sys.argv[1])
