"""The plans and programs of examples/networks, on narrow seeded weights, judged by NumPy."""

import ctypes
import re
import runpy
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples/networks"
LANGUAGE = runpy.run_path(ROOT / "python/kiln/language.py")
SEEDED = runpy.run_path(EXAMPLES / "weights.py")


def prepare_plan(kiln, name, width, **constants):
    """A copy of the plan with these constants, beside its weights; and its functions on NumPy."""
    if width:
        save_file(dict(SEEDED[name](width)), kiln.folder / f"{name}.safetensors")
    text = (EXAMPLES / f"{name}.plan").read_text()
    for constant, value in constants.items():
        text = re.sub(rf"^{constant} = .*", f"{constant} = {value}", text, flags=re.MULTILINE)
    plan = kiln.plan(text, f"{name}.plan")
    names = {name: LANGUAGE[name] for name in LANGUAGE["__all__"]}
    exec(compile(text, plan, "exec"), names)
    return plan, names


def build_program(kiln, sh, plan, source):
    kiln("gen", plan, "--target", "native", "-o", f"{plan.stem}.c")
    sources = EXAMPLES / source, f"{plan.stem}.c"
    sh(
        "cc",
        "-Wall",
        "-Werror",
        "-I.",
        f'-DNETWORK="{plan.stem}.h"',
        *sources,
        "-lm",
        "-o",
        "program",
        cwd=kiln.folder,
    )
    return kiln.folder / "program"


def noise_image(side):
    return np.random.default_rng(1).integers(256, size=(side, side, 3), dtype=np.uint8)


def assert_close(got, wanted):
    assert got.shape == wanted.shape
    assert np.abs(got - wanted).max() <= 1e-4 * np.abs(wanted).max()


@pytest.mark.parametrize(("name", "width"), [("resnet18", 4), ("vit", 24)])
def test_a_classifier_ranks_an_image_as_numpy_does(kiln, sh, name, width):
    plan, judge = prepare_plan(kiln, name, width)
    program, pixels = build_program(kiln, sh, plan, "classify.c"), noise_image(224)
    image = kiln.folder / "image.ppm"
    image.write_bytes(b"P6\n# a comment\n224 224\n255\n" + pixels.tobytes())
    scores = judge["classify"](judge["prepare"](pixels))[0]
    ranked = np.array(re.findall(r"class (\d+): (.*)", sh(program, image).stdout), float)
    assert list(ranked[:, 0]) == list(np.argsort(-scores)[:5])
    assert_close(ranked[:, 1], np.sort(scores)[:-6:-1])

    image.write_bytes(b"P6 224 200 255\n")
    assert "must be 224 x 224" in sh(program, image, status=1).stderr


def test_the_sentence_encoder_ignores_masked_tokens(kiln):
    plan, judge = prepare_plan(kiln, "minilm", 24)
    tokens, mask = np.random.default_rng(1).integers(1000, size=128), np.arange(128) < 45
    (got,) = kiln.run(plan, "embed", tokens=np.where(mask, tokens, 0), mask=mask)
    assert_close(got, judge["embed"](tokens, mask))


def test_the_detector_finds_numpys_boxes(kiln):
    plan, judge = prepare_plan(kiln, "yolov5n", 2, SIZE=64)
    image = judge["prepare"](noise_image(64))
    (got,) = kiln.run(plan, "detect", image=image)
    wanted = judge["detect"](image)
    assert_close(got[:, :4], wanted[:, :4])
    assert_close(got[:, 4:], wanted[:, 4:])


def drawn_weights(shape, scale):
    """As train.c draws them."""
    state, values = int(np.prod(shape)), []
    for _ in range(state):
        state = (state * 1664525 + 1013904223) % 2**32
        values.append(((state >> 8) / 2**23 - 1) * scale)
    return np.reshape(values, shape)


def test_training_follows_numpy_for_a_hundred_steps(kiln, sh):
    plan, judge = prepare_plan(kiln, "sgd", None)
    program, random = build_program(kiln, sh, plan, "train.c"), np.random.default_rng(1)
    labels = random.integers(10, size=(100, 64), dtype=np.uint8)
    pixels = (random.integers(80, size=(10, 784))[labels] + random.integers(176, size=(100, 64, 784))).astype(
        np.uint8
    )
    files = kiln.folder / "images", kiln.folder / "labels"
    files[0].write_bytes(struct.pack(">4I", 0x803, 6400, 28, 28) + pixels.tobytes())
    files[1].write_bytes(struct.pack(">2I", 0x801, 6400) + labels.tobytes())

    weights = drawn_weights((784, 128), 1 / 16), np.zeros(128), drawn_weights((128, 10), 1 / 8), np.zeros(10)
    wanted = [judge["step"](x / 255, y, 0.1, *weights) for x, y in zip(pixels, labels, strict=True)]
    losses = np.array(sh(program, *files).stdout.split(), float)
    np.testing.assert_allclose(losses, wanted, atol=1e-4)
    assert losses[-1] < losses[0] / 2

    assert "is not an IDX file of images" in sh(program, *files[::-1], status=1).stderr
    files[0].write_bytes(files[0].read_bytes()[:-1])
    assert "is cut short" in sh(program, *files, status=1).stderr


def test_large_weights_are_whole_whether_packed_or_not(kiln):
    """The first are needed only in panels, and the second both in panels and as they are."""
    random = np.random.default_rng(1)
    w = {name: random.integers(-4, 5, (640, 512)).astype(np.float32) for name in "ab"}
    save_file(w, kiln.folder / "w.safetensors")
    plan = kiln.plan("""
        w = load("w.safetensors")
        def f(x: f32[24, 512]):
            return x @ w["a"].T @ w["b"] + w["b"][-24:]
    """)
    kiln("gen", plan, "--target", "native", "-o", "f.so")
    x, got = random.integers(-2, 3, (24, 512)).astype(np.float32), np.empty((24, 512), np.float32)
    assert ctypes.CDLL(kiln.folder / "f.so").f(x.ctypes, got.ctypes) == 0
    np.testing.assert_array_equal(got, x @ w["a"].T @ w["b"] + w["b"][-24:])


def test_images_whose_rows_fit_no_tile(kiln):
    plan = kiln.plan("""
        for side in (7, 14):
            @export(f"layer_{side}")
            def layer(x: f32[1, 16, side, side], w: Packed[f32[320, 16, 3, 3]], b: f32[320]):
                return relu(conv2d(x, w, b, padding=1)).transpose(0, 2, 3, 1)
    """)
    kiln("check", plan, "--target", "native", "--backend", "c")
