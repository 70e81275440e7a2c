"""Exports a pretrained timm model as PyTorch does: pretrained.py resnet18.a1_in1k OUT.onnx

The weights come from huggingface.co. This needs the packages of requirements-pretrained.txt.
"""

import sys

import timm
import torch


def main() -> None:
    name, path = sys.argv[1:]
    network = timm.create_model(name, pretrained=True).eval()
    picture = torch.zeros(1, *network.pretrained_cfg["input_size"])
    torch.onnx.export(network, (picture,), path, input_names=["picture"], output_names=["scores"])


if __name__ == "__main__":
    main()
