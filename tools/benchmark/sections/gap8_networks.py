"""The corpus's other integer convolutional networks on GAP8, in simulated cycles on 8 cores."""

from collections.abc import Iterator

from bench import Bench, Figure

from sections.gap8 import GAP8, simulators

SLOW = True
CASES = """
    deeploy/cnn_linear1 deeploy/icct deeploy/mini_mobilenet_v2 deeploy/mlperf_ic deeploy/mlperf_kws
    dory/dronet dory/dronet_proxyless dory/dronet_v3_quantlab dory/dvs_cnn_quantlab dory/eegnet_dw
    dory/frontnet dory/tcn onnx/dronet_qdq onnx/mnist_cntk_qop
    seeds/autoencoder_tanh_int8io tflite/kws_16x8 tflite/mcunet_imagenet tflite/micro_speech
    tflite/nntool_kws_uint8 tflite/nntool_visual_wake_uint8 tflite/person_detect
""".split()


def measure(bench: Bench) -> Iterator[Figure]:
    for case in CASES:
        for simulator, suffix in simulators().items():
            run = bench.test(case, *GAP8, "--simulator", simulator)
            rate = run["macs"] / run["cycles"]
            yield Figure(f"{case}{suffix} ({rate:.1f} MAC/cycle)", run["cycles"], "cycles")
