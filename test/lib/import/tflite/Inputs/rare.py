import numpy as np
from cases import FLOAT, INT8, INT16, INT32, UINT8, case
from tflite_model import Tensor, constant, like, run_default_kernels, run_micro

INT64, BOOL = "int64", "bool"


@case(FLOAT, INT8, INT32)
def top(m):
    x = m.feed((2, 3, 21), values=None if m.type == FLOAT else (0, 12))
    for count, positions in ((1, INT32), (5, INT16), (21, INT32)):
        m.check("TOPK_V2", [x, count], [like(x, shape=()), Tensor((), positions)])


@case(FLOAT)
def suppression(m):
    boxes, scores = m.feed((40, 4), values=(0, 1)), m.feed((40,), values=(0, 1))
    threshold = m.feed((), values=(0.2, 0.5))
    for count, overlap in ((6, 0.3), (50, threshold)):
        inputs = [boxes, scores, count, overlap, 0.2]
        m.check("NON_MAX_SUPPRESSION_V4", inputs, [Tensor((), INT32), Tensor((), INT32)])
        for sigma in (0.0, 0.25):
            outputs = [Tensor((), INT32), Tensor(), Tensor((), INT32)]
            m.check("NON_MAX_SUPPRESSION_V5", [*inputs, sigma], outputs)
    halves = m.feed((2, 4), values=np.array([[0, 0, 1, 2], [0, 0, 1, 1]]))
    inputs = [halves, [0.9, 0.8], 2, 0.5, 0.0]
    m.check("NON_MAX_SUPPRESSION_V4", inputs, [Tensor((), INT32), Tensor((), INT32)])


@case(FLOAT)
def soft_suppression_of_logits(m):
    """Decay raises a negative score."""
    for highest in (-0.1, 1):
        boxes, scores = m.feed((30, 4), values=(0, 1)), m.feed((30,), values=(-3, highest))
        outputs = [Tensor((), INT32), Tensor(), Tensor((), INT32)]
        m.check("NON_MAX_SUPPRESSION_V5", [boxes, scores, 25, 0.6, -2.5, 0.1], outputs)


@case(FLOAT)
def volumes(m):
    for padding in (0, 1):
        fields = {f"stride_{axis}": m.between(1, 2) for axis in "dhw"}
        fields |= {f"dilation_{axis}_factor": m.between(1, 2) for axis in "dhw"}
        fields |= {"padding": padding, "fused_activation_function": padding}
        x, weights = m.feed((2, 6, 5, 7, 3)), m.weights((3, 2, 3, 3, 5), FLOAT)
        bias = m.bias(x, weights, 5) if padding else None
        m.check("CONV_3D", [x, weights, bias], Tensor(), "Conv3D", **fields)
    for padding in (0, 1):
        strides, taps = np.array([m.between(1, 3), 1, 2]), np.array([3, 2, 4])
        fields = {f"stride_{axis}": n for axis, n in zip("dhw", strides, strict=True)}
        x, weights = m.feed((2, 3, 4, 2, 3)), m.weights((*taps, 5, 3), FLOAT)
        sizes = (np.array(x.shape[1:4]) - 1) * strides + (taps if padding else strides)
        inputs = [[2, *sizes, 5], weights, x, m.bias(x, weights, 5)]
        m.check("CONV_3D_TRANSPOSE", inputs, Tensor(), "Conv3D", padding=padding, **fields)


@case(INT16, reference=run_micro)
def slopes_of_8_bits(m):
    x = m.feed((1, 16, 31, 9))
    m.check("PRELU", [x, m.fixed((1, 1, 9), 1, INT8)], m.tensor(x.shape))


@case(FLOAT, INT8, INT32, BOOL)
def scatters(m):
    # The reference takes a stored 0 for a real one, and its sums wrap.
    small = {"zero": 0, "values": (-20, 20)} if m.type == INT8 else {}
    places = m.feed((2, 3, 2), type=INT32, values=(0, 2))
    updates = m.feed((2, 3, 5), **small)
    m.check("SCATTER_ND", [places, updates, [3, 4, 5]], like(updates, shape=()))
    if m.type == BOOL:
        return
    values, filler = m.feed((3,)), m.fixed(())
    filler.scale, filler.zero = values.scale, values.zero
    places = m.feed((3, 2), type=INT32, values=np.array([[0, 1], [2, 0], [2, 3]]))
    m.check("SPARSE_TO_DENSE", [places, [3, 4], values, filler], like(filler), "SparseToDense")
    m.inputs.append(like(values, shape=()))
    m.check("SPARSE_TO_DENSE", [[4], [6], m.inputs[-1], filler], like(filler), "SparseToDense")
    x = m.feed((2, 3), **small)
    m.check("MATRIX_DIAG", [x], like(x, shape=()))
    for shape in ((2, 3, 5), (2, 4, 3)):
        m.inputs.append(like(x, shape=shape))
        m.check("MATRIX_SET_DIAG", [m.inputs[-1], x], like(x, shape=()))


@case(FLOAT, INT32, reference=run_default_kernels)
def segments(m):
    x = m.feed((5, 2, 3), values=(-5, 5))
    m.check("SEGMENT_SUM", [x, [0, 0, 1, 2, 2]], m.tensor())
    for shape in ((5,), (5, 2)):
        segments = m.feed(shape, type=INT32, values=(-1, 3))
        for name in ("SUM", "PROD", "MAX", "MIN"):
            m.check(f"UNSORTED_SEGMENT_{name}", [x, segments, 5], m.tensor())


@case(FLOAT, UINT8, INT32)
def reversed_sequences(m):
    x, lengths = m.feed((3, 2, 5)), m.feed((3,), type=m.pick(INT32, INT64), values=(1, 5))
    m.check("REVERSE_SEQUENCE", [x, lengths], like(x), "ReverseSequence", seq_dim=2, batch_dim=0)
    m.check("REVERSE_SEQUENCE", [x, [3, 1]], like(x), "ReverseSequence", seq_dim=0, batch_dim=1)


# The reference kernel of the normalization leaves out a channel.
@case(FLOAT, reference=run_default_kernels)
def functions(m):
    x, special = m.feed((1, 3, 5, 7)), np.array([0, -0.0, 1, -1, 3, np.inf, -np.inf, np.nan])
    for radius in (0, 2, 9):
        fields = {"radius": radius, "bias": 1.5, "alpha": 0.3, "beta": m.pick(0.5, 0.75)}
        m.check(
            "LOCAL_RESPONSE_NORMALIZATION", [x], like(x), "LocalResponseNormalization", **fields
        )
    m.check("ATAN2", [x, m.feed(x.shape)], like(x))
    m.check("ATAN2", [m.feed((8, 8), values=v) for v in np.meshgrid(special, special)], Tensor())
    for bits in (3, 8):
        m.check("FAKE_QUANT", [x], like(x), "FakeQuant", min=-1.3, max=2.9, num_bits=bits)
    for values in (x, m.feed((8,), values=special), m.feed((9,), type=INT32, values=(-3, 4))):
        m.check("BUCKETIZE", [values], Tensor((), INT32), "Bucketize", boundaries=[-1, 0, 0.5, 3])


@case(INT32, reference=run_default_kernels)
def bits(m):
    for type in (INT8, UINT8, INT16, INT32):
        x, amounts = (m.input((5, 9), type, values=v) for v in (None, (-3 * (type != UINT8), 40)))
        m.check("RIGHT_SHIFT", [x, amounts], Tensor((), type))
    for shape, source, result in (
        ((3, 5), FLOAT, INT32),
        ((3, 5), FLOAT, UINT8),
        ((3, 5), INT16, INT8),
        ((3, 4), INT8, INT32),
        ((2,), INT32, INT64),
    ):
        m.check("BITCAST", [m.input(shape, source)], Tensor((), result))


def both_directions(m, name, options, make_parameters, states, gate_count):
    """`make_parameters` takes the depth of the input, and `states` lists their widths."""
    for kind in ("plain", "cross-linked", "parallel", "hybrid"):
        time_major, merges = m.pick(False, True), m.pick(False, True)
        # Otherwise LiteRT reads the wrong memory.
        time_major |= kind == "parallel" if gate_count == 1 else merges
        time_major &= kind != "hybrid" or gate_count > 1  # or it repeats the sequence
        outer, type = (4, 2) if time_major else (2, 4), INT8 if kind == "hybrid" else FLOAT
        inputs = [m.feed((*outer, 5), values=(-1, 1))]
        parameters = [make_parameters(type) for _ in range(2)]
        variables = [[Tensor((2, n), is_variable=True) for n in states] for _ in range(2)]
        if gate_count == 1:
            inputs += [*parameters[0], *variables[0], *parameters[1], *variables[1]]
        else:
            inputs += [*parameters[0], *parameters[1], *variables[0], *variables[1]]
        inputs.append(m.feed((*outer, 5)) if kind in ("cross-linked", "parallel") else None)
        for _ in range(2 * gate_count):
            inputs.append(m.weights((states[-1], 5), FLOAT) if kind == "cross-linked" else None)
        fields = {"time_major": time_major, "merge_outputs": merges, "fused_activation_function": 4}
        fields["asymmetric_quantize_inputs"] = True
        m.check(name, inputs, [Tensor() for _ in range(2 - merges)], options, **fields)


@case(FLOAT, data_sets=3, atol=2e-5)
def bidirectional(m):
    def rnn(type):
        return [m.weights((6, 5), type), m.weights((6, 6), type), m.weights((6,), FLOAT)]

    def lstm(type):
        weights = [m.weights((6, depth), type) for depth in (5, 3) for _ in range(4)]
        peepholes = [m.weights((6,), type) for _ in range(3)]
        biases = [m.weights((6,), FLOAT) for _ in range(4)]
        return [*weights, *peepholes, *biases, m.weights((3, 6), type), constant(np.ones(3))]

    both_directions(m, "BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNN", rnn, [6], 1)
    both_directions(m, "BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalSequenceLSTM", lstm, [3, 6], 4)
