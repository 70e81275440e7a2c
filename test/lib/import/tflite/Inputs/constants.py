import numpy as np
from cases import FLOAT, INT8, INT16, INT32, case
from tflite_encodings import by_huffman, by_palette, by_pruning, sparse
from tflite_model import constant, like, run_default_kernels, run_micro


def thinned(m, tensor, block=1):
    """With two thirds of its blocks of the last axis at the zero point."""
    is_kept = m.random.random((*tensor.shape[:-1], tensor.shape[-1] // block)) < 1 / 3
    is_kept.flat[0] = True
    tensor.data = np.where(is_kept.repeat(block, -1), tensor.data, tensor.zero)
    return tensor


def few_values(m, tensor, count):
    shares = 0.7 ** np.arange(count)
    tensor.data = m.random.choice(tensor.data.flat[:count], tensor.shape, p=shares / shares.sum())
    return tensor


def convolve(m, stored, weights):
    x = m.feed((1, 5, 4, stored.shape[3]))
    inputs = [x, weights, m.bias(x, stored, stored.shape[0])]
    result = m.tensor((1, 5, 4, stored.shape[0]), reach=8)
    m.check("CONV_2D", inputs, result, "Conv2D", stride_h=1, stride_w=1)


@case(FLOAT, INT8)
def densified(m):
    forms = [
        {"compressed": [3], "index_type": "Uint8"},
        {"compressed": [0, 1, 2, 3], "order": [3, 1, 0, 2], "index_type": "Uint16"},
        {"compressed": [1, 3], "blocks": {0: 2, 3: 4}},
        {"compressed": [2], "blocks": {0: 3, 3: 2}, "order": [0, 3, 2, 1, 5, 4]},
    ]
    for form in forms:
        weights = thinned(m, m.weights((6, 3, 2, 8), m.type, 0))
        convolve(m, weights, m.op("DENSIFY", [sparse(weights, **form)], like(weights)))


@case(FLOAT)
def densified_halves(m):
    weights = thinned(m, constant(m.random.uniform(-1, 1, (3, 1, 2, 5)), "float16"))
    halves = m.op("DENSIFY", [sparse(weights, [3])], like(weights))
    convolve(m, weights, m.op("DEQUANTIZE", [halves], like(weights, type=FLOAT)))


@case(FLOAT, INT8, reference=run_default_kernels)
def sparse_dense_layer(m):
    for block in (1, 4) if m.type == FLOAT else (16,):
        x, weights = m.feed((1, 32), zero=0), thinned(m, m.weights((7, 32), m.type), block)
        stored = sparse(weights, [1], blocks={1: block} if block > 1 else None)
        inputs = [x, stored, m.bias(x, weights, 7)]
        m.check("FULLY_CONNECTED", inputs, m.tensor(reach=8), "FullyConnected")


def decoded(m, tensors, encode):
    inputs = [part for tensor in tensors for part in encode(tensor)]
    return m.op("TFLM_DECODE", inputs, [like(tensor) for tensor in tensors])


def join(m, tensor, result):
    """Shows each element of the result."""
    x = m.feed(tensor.shape, type=tensor.type, scale=tensor.scale, zero=tensor.zero)
    joined = like(x, shape=(2 * x.shape[0], *x.shape[1:]))
    m.check("CONCATENATION", [x, result], joined, "Concatenation")


@case(FLOAT, INT8, INT16, INT32, reference=run_micro)
def palettes_and_pruning(m):
    tensors = [few_values(m, m.fixed((7, 9)), count) for count in (2, 3, 7, 13)]
    tensors += [m.fixed((3, count)) for count in (9, 19, 41)]
    for tensor, result in zip(tensors, decoded(m, tensors, by_palette), strict=True):
        join(m, tensor, result)
    tensor = thinned(m, m.fixed((7, 9)))
    join(m, tensor, *decoded(m, [tensor], by_pruning))


@case(INT8, INT16, reference=run_micro)
def huffman_codes(m):
    for entry_bits in (16, 32) if m.type == INT8 else (32,):
        tensor = few_values(m, m.fixed((17, 19)), 30)
        join(m, tensor, *decoded(m, [tensor], lambda x, bits=entry_bits: by_huffman(x, bits)))


@case(INT8, reference=run_micro)
def huffman_code_of_no_bits(m):
    weights = m.weights((6, 3, 2, 3), INT8, 0)
    weights.data[:] = -37
    convolve(m, weights, *decoded(m, [weights], lambda x: by_huffman(x, 16)))


@case(INT8, reference=run_micro)
def tables_for_each_channel(m):
    for encode in (by_palette, by_pruning):
        weights = thinned(m, m.weights((6, 3, 2, 3), INT8, 0))
        convolve(m, weights, *decoded(m, [weights], encode))
        x, weights = m.feed((1, 4, 5, 3)), thinned(m, m.weights((1, 3, 3, 3), INT8, 3))
        inputs = [x, *decoded(m, [weights], encode), m.bias(x, weights, 3)]
        fields = {"stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
        m.check("DEPTHWISE_CONV_2D", inputs, m.tensor(x.shape, 8), "DepthwiseConv2D", **fields)
