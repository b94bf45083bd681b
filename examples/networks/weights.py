#!/usr/bin/env python3
"""Puts a network's weights in FOLDER/NAME.safetensors: `weights.py FOLDER resnet18 vit minilm yolov5n`.

The first three come from the Hugging Face hub and need huggingface_hub. YOLOv5n's are seeded noise.
Narrow seeded versions of the others serve the tests.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

PUBLISHED = {
    "resnet18": "timm/resnet18.a1_in1k",
    "vit": "google/vit-base-patch16-224",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}


class Seeded(dict[str, np.ndarray]):
    """Tensors of a size that keeps activations near 1."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def noise(self, name: str, *shape: int, middle: float = 0, spread: float = 0.3) -> None:
        self[name] = self.random.uniform(middle - spread, middle + spread, shape).astype(np.float32)

    def layer(self, name: str, *shape: int, bias: bool = True) -> None:
        self.noise(f"{name}.weight", *shape, spread=(6 / np.prod(shape[1:])) ** 0.5)
        if bias:
            self.noise(f"{name}.bias", shape[0])

    def norm(self, name: str, width: int) -> None:
        self.noise(f"{name}.weight", width, middle=1)
        self.noise(f"{name}.bias", width)

    def conv_norm(self, conv: str, norm: str, inputs: int, outputs: int, side: int) -> None:
        self.layer(conv, outputs, inputs, side, side, bias=False)
        self.norm(norm, outputs)
        self.noise(f"{norm}.running_mean", outputs)
        self.noise(f"{norm}.running_var", outputs, middle=1)

    def encoder(self, name: str, attention: str, norms: tuple[str, str], width: int) -> None:
        for part in (f"{attention}.query", f"{attention}.key", f"{attention}.value", "output.dense"):
            self.layer(f"{name}.attention.{part}", width, width)
        self.layer(f"{name}.intermediate.dense", 4 * width, width)
        self.layer(f"{name}.output.dense", width, 4 * width)
        for norm in norms:
            self.norm(f"{name}.{norm}", width)


def resnet18(width: int) -> Seeded:
    w = Seeded()
    w.conv_norm("conv1", "bn1", 3, width, 7)
    for stage in (1, 2, 3, 4):
        inputs, width = width, width * min(stage, 2)
        if stage > 1:
            w.conv_norm(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", inputs, width, 1)
        for block, conv in ((0, 1), (0, 2), (1, 1), (1, 2)):
            w.conv_norm(
                f"layer{stage}.{block}.conv{conv}", f"layer{stage}.{block}.bn{conv}", inputs, width, 3
            )
            inputs = width
    w.layer("fc", 1000, width)
    return w


def vit(width: int) -> Seeded:
    w = Seeded()
    w.layer("vit.embeddings.patch_embeddings.projection", width, 3, 16, 16)
    w.noise("vit.embeddings.cls_token", 1, 1, width)
    w.noise("vit.embeddings.position_embeddings", 1, 197, width)
    for i in range(12):
        w.encoder(f"vit.encoder.layer.{i}", "attention", ("layernorm_before", "layernorm_after"), width)
    w.norm("vit.layernorm", width)
    w.layer("classifier", 1000, width)
    return w


def minilm(width: int) -> Seeded:
    w = Seeded()
    for table, rows in (("word", 1000), ("position", 512), ("token_type", 2)):
        w.noise(f"embeddings.{table}_embeddings.weight", rows, width)
    w.norm("embeddings.LayerNorm", width)
    for i in range(6):
        w.encoder(f"encoder.layer.{i}", "self", ("attention.output.LayerNorm", "output.LayerNorm"), width)
    return w


def yolov5n(width: int = 16) -> Seeded:
    w = Seeded()

    def conv(name: int | str, inputs: int, outputs: int, side: int = 1) -> None:
        w.conv_norm(f"model.{name}.conv", f"model.{name}.bn", inputs * width, outputs * width, side)

    def c3(name: int, inputs: int, half: int, depth: int = 1) -> None:
        conv(f"{name}.cv1", inputs, half)
        conv(f"{name}.cv2", inputs, half)
        conv(f"{name}.cv3", 2 * half, 2 * half)
        for i in range(depth):
            conv(f"{name}.m.{i}.cv1", half, half)
            conv(f"{name}.m.{i}.cv2", half, half, 3)

    w.conv_norm("model.0.conv", "model.0.bn", 3, width, 6)
    for name, inputs, depth in ((1, 1, 1), (3, 2, 2), (5, 4, 3), (7, 8, 1)):
        conv(name, inputs, 2 * inputs, 3)
        c3(name + 1, 2 * inputs, inputs, depth)
    conv("9.cv1", 16, 8)
    conv("9.cv2", 32, 16)
    for name, inputs, outputs, side in ((10, 16, 8, 1), (14, 8, 4, 1), (18, 4, 4, 3), (21, 8, 8, 3)):
        conv(name, inputs, outputs, side)
    for name, inputs, half in ((13, 16, 4), (17, 8, 2), (20, 8, 4), (23, 16, 8)):
        c3(name, inputs, half)
    for level in range(3):
        w.layer(f"model.24.m.{level}", 3 * 85, 4 * width << level, 1, 1)
    return w


def fetch(name: str, folder: Path) -> Path:
    """Leaves a file that is already there as it is."""
    path = folder / f"{name}.safetensors"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    if name in PUBLISHED:
        from huggingface_hub import hf_hub_download

        path.symlink_to(hf_hub_download(PUBLISHED[name], "model.safetensors"))
    else:
        save_file(yolov5n(), path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=[*PUBLISHED, "yolov5n"])
    arguments = parser.parse_args()
    for name in arguments.names:
        print(fetch(name, arguments.folder))
