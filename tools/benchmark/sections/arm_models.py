"""Instructions for each multiply-accumulate under QEMU, everything else included, of the other
quantized networks."""

from collections.abc import Iterator

from bench import Bench, Figure

SLOW = True
CASES = {
    "tflite": """arm_kws_dnn arm_kws_lstm_unrolled dtln hello_world_int8 kws_16x8 mcunet_imagenet
        micro_speech mnist_lstm_int8 mobilenet_v2_from_pytorch nntool_kws_uint8
        nntool_visual_wake_uint8 person_detect seanet_conv_b_int16 seanet_conv_int16""",
    "onnx": "dronet_qdq dronet_qop mnist_cntk_qop vit_dynamic_int8 yunet_qdq_u8",
    "dory": "dronet dronet_proxyless dronet_v3_quantlab dvs_cnn_quantlab eegnet_dw frontnet tcn",
    "deeploy": "autoencoder_1d cnn_linear1 eegformer icct mini_mobilenet_v2 mlperf_ic mlperf_kws",
    "qonnx": "espcn_w4a4 kws_mlp_w3a3 tfc_w1a1 tfc_w2a2",
    "seeds": """autoencoder_logistic_int8io autoencoder_tanh_int8io autoencoder_tanh_nobn_int8io
        autoencoder_wide_filter dqn_nemo_small""",
}
# These hold integers in floats, and random inputs do not tell of which type.
UNTYPED = {*CASES["dory"].split(), *CASES["deeploy"].split(), "dqn_nemo_small"} - {"autoencoder_1d"}


def measure(bench: Bench) -> Iterator[Figure]:
    for folder, names in CASES.items():
        for name in names.split():
            model = bench.model(f"{folder}/{name}")
            flags = ["--input-type", "uint8"] if name in UNTYPED else []
            for target in ("cortex-m4", "cortex-m55"):
                result = bench.pantile("run", model, "--target", target, *flags)
                rate = result.json["instructions"] / result.json["macs"]
                yield Figure(f"{name}, {target}", rate, "instr./MAC")
