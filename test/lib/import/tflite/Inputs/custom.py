import numpy as np
from cases import FLOAT, INT16, INT32, UINT8, case
from tflite_model import Tensor, constant, like, run_litert, run_micro

UINT32 = "uint32"


def run_detectors(content, data_sets):
    """The reference leaves the entries past the count as they were."""
    for outputs in run_litert(content, data_sets):
        for first in range(0, len(outputs), 4):
            *lists, count = outputs[first : first + 4]
            for entries in lists:
                entries[:, int(count[0]) * entries.shape[1] // 7 :] = 0
        yield outputs


@case(FLOAT, UINT8, reference=run_detectors)
def detection(m):
    boxes, scores = m.feed((1, 61, 4)), m.feed((1, 61, 4), 1)
    if m.type == UINT8:
        # LiteRT dequantizes scores in eights as x * scale - zero * scale, and the last few as
        # (x - zero) * scale. Equal scores stay equal there only if these products are exact.
        scores.scale = float(np.float16(scores.scale))
    anchors = m.fixed((61, 4), 0.5, zero=0, values=(0.2, 1) if m.type == FLOAT else (50, 255))
    top = 4 if m.type == FLOAT else (255 - scores.zero) * scores.scale
    for regular, each, threshold in (
        (False, 1, 0),
        (False, 1, 0.97),
        (True, 1, 0),
        (True, 1, 0.97),
    ) + ((False, 2, 0),) * (m.type == FLOAT):
        m.check(
            "TFLite_Detection_PostProcess",
            [boxes, scores, anchors],
            [Tensor() for _ in range(4)],
            max_detections=7,
            max_classes_per_detection=each,
            detections_per_class=3,
            use_regular_nms=regular,
            nms_score_threshold=float(threshold * top),
            nms_iou_threshold=0.2,
            num_classes=3,
            y_scale=10.0,
            x_scale=9.0,
            h_scale=5.0,
            w_scale=6.0,
        )


def plain(m, shape, type=INT16, **fields):
    return m.input(shape, type, **fields)


@case(FLOAT, INT16, INT32, reference=run_micro)
def fourier(m):
    code = {FLOAT: 0, INT32: 2, INT16: 7}[m.type]
    for length in (64, 128):
        m.check(
            "SignalRfft",
            [plain(m, (2, length - 9), m.type)],
            Tensor((2, length + 2), m.type),
            T=code,
            fft_length=length,
        )
    m.check("SignalIrfft", [plain(m, (66,), m.type)], Tensor((64,), m.type), T=code, fft_length=64)


@case(INT16, reference=run_micro, data_sets=4)
def front_end(m):
    x = plain(m, (2, 37))
    m.check("SignalWindow", [x, constant(m.random.integers(0, 5000, 37), INT16)], like(x), shift=12)
    for peak in (0, 1, 700):
        quiet = plain(m, (37,), values=(-peak, peak))
        m.check("SignalFftAutoScale", [quiet], [like(quiet), Tensor(type=INT32)])
    energy = Tensor((19,), UINT32)
    m.check("SignalEnergy", [plain(m, (38,))], energy, start_index=0, end_index=19)
    tables = [*m.random.integers(0, 4096, (2, 19)), [1, 3, 6, 11], [0, 4, 8, 12], [2, 3, 5, 7]]
    m.check(
        "SignalFilterBank",
        [energy, *(constant(t, INT16) for t in tables)],
        Tensor((3,), "uint64"),
        num_channels=3,
    )

    def spread(type, bits):
        words = m.random.integers(0, 2**bits, 999, dtype=np.uint64) >> m.random.integers(
            0, bits, 999, dtype=np.uint64
        )
        words[:2] = 2**bits - 1, 2**32 - 1
        return plain(m, words.shape, type, values=words)

    words = spread(UINT32, 32)
    m.check(
        "SignalFilterBankSquareRoot",
        [spread("uint64", 64), plain(m, (), INT32, values=(0, 3))],
        like(words),
    )
    m.check(
        "SignalFilterBankLog",
        [words],
        like(words, type=INT16),
        input_correction_bits=3,
        output_scale=1400,
    )
    gains = constant(m.random.integers(0, 900, 125), INT16)
    m.check("SignalPCAN", [spread(UINT32, 32), words, gains], like(words), snr_shift=6)
    for clamping in (False, True):
        signal = plain(m, (11,), UINT32)
        m.check(
            "SignalFilterBankSpectralSubtraction",
            [signal],
            [like(signal), like(signal)],
            num_channels=11,
            smoothing=4000,
            one_minus_smoothing=12384,
            alternate_smoothing=9000,
            alternate_one_minus_smoothing=7384,
            smoothing_bits=10,
            min_signal_remaining=819,
            clamping=clamping,
            spectral_subtraction_bits=14,
        )


def when_valid(m, name, x, shape, **options):
    frames, valid = m.op(name, [x], [Tensor(shape, INT16), Tensor(type="bool")], **options)
    m.check("SELECT_V2", [valid, frames, constant(np.zeros(shape), INT16)], like(frames))
    m.output(valid)


@case(INT16, reference=run_micro, data_sets=9)
def framing(m):
    x = plain(m, (2, 6))
    for length in (4, 15):
        m.check("SignalDelay", [x], like(x), delay_length=length)
    for prefill in (False, True):
        when_valid(m, "SignalFramer", x, (2, 2, 11), frame_size=11, frame_step=3, prefill=prefill)
    for ahead, step in ((0, 1), (2, 3)):
        when_valid(
            m,
            "SignalStacker",
            plain(m, (5,)),
            (5 * (ahead + 3),),
            num_channels=5,
            stacker_left_context=2,
            stacker_right_context=ahead,
            stacker_step=step,
        )
    for type, code in ((INT16, 7), (FLOAT, 0)):
        m.check(
            "SignalOverlapAdd",
            [plain(m, (2, 3, 7), type)],
            Tensor((2, 9), type),
            T=code,
            frame_step=3,
        )
