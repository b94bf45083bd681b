""".npy and safetensors, as their writers make them and as accidents leave them."""

import io
import json

import numpy as np
import pytest

TYPES = {"f32": "f4", "f64": "f8", "i32": "i4", "i64": "i8", "u8": "u1", "bool": "?"}


def loaded(kiln, *expressions):
    plan = kiln.plan(f"def f(unused: f32):\n    return {', '.join(expressions)}")
    return kiln.run(plan, "f", "--backend", "interp", outputs=len(expressions), unused=0)


def refusal(kiln, expression):
    plan = kiln.plan(f"def f(unused: f32):\n    return {expression}")
    return kiln("gen", plan, "-o", "f.c", status=1).stderr


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def safetensors(tensors, **changes):
    header, data = {"__metadata__": {"note": 'a "}" in, it'}}, b""
    for name, (dtype, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets} | changes
        data += array.tobytes()
    text = json.dumps(header).encode() + b"   "
    return len(text).to_bytes(8, "little") + text + data


def test_npy_of_every_version_order_and_type(kiln):
    values = np.random.default_rng(0).integers(0, 3, (2, 3, 4))
    cases = [
        (np.asarray(values, endian + code, order), version)
        for code in TYPES.values()
        for endian in "<>"
        for order, version in [("C", (1, 0)), ("F", (2, 0)), ("F", (3, 0))]
    ]
    cases += [(np.array(2.5), None), (np.zeros((0, 3), "f4"), None), (np.arange(3), None)]
    for i, (array, version) in enumerate(cases):
        (kiln.folder / f"{i}.npy").write_bytes(npy(array, version))
    results = loaded(kiln, *(f"load('{i}.npy')" for i in range(len(cases))))
    for result, (array, _) in zip(results, cases, strict=True):
        np.testing.assert_array_equal(result, array.astype(array.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a .npy file"),
        (b"1.0,2.0,3.0\n4.0,5.0,6.0\n", "not a .npy file"),
        (b"PK\3\4" + bytes(30), ".npz"),
        (npy(np.ones(4))[:40], "truncated in its header"),
        (npy(np.ones(4))[:-1], "holds 31 of the array's 32 bytes"),
        (npy(np.ones(4)).replace(b"(4,)", b"(-4)"), "header is damaged"),
        (npy(np.ones(4)).replace(b"(4,), }" + b" " * 20, b"(4294967296, 4294967296), }"), "2^46 bytes"),
        (npy(np.ones(4, "f2")), "float16"),
        (npy(np.ones(4, "c8")), "complex64"),
        (npy(np.zeros(2, "f4,i4")), "structured"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_npy_is_named(kiln, content, message):
    (kiln.folder / "x.npy").write_bytes(content)
    error = refusal(kiln, "load('x.npy')")
    assert "x.npy: " in error
    assert message in error


def test_safetensors_widens_every_half(kiln):
    patterns = np.arange(65536, dtype="u2")
    tensors = {
        "odd": ("U8", np.arange(3, dtype="u1")),
        "half": ("F16", patterns),
        "brain": ("BF16", patterns),
        "größe 🔥": ("I64", np.arange(6).reshape(2, 3)),
        "unread": ("F8_E4M3", np.zeros(2, "u1")),
    }
    (kiln.folder / "m.safetensors").write_bytes(safetensors(tensors))
    half, brain, plain = loaded(
        kiln, *(f"load('m.safetensors')['{n}']" for n in ("half", "brain", "größe 🔥"))
    )
    np.testing.assert_array_equal(half, patterns.view("f2").astype("f4"), strict=True)
    assert (np.signbit(half) == (patterns >= 0x8000)).all()
    assert (brain.view("u4") == patterns.astype("u4") << 16).all()
    assert plain.tolist() == [[0, 1, 2], [3, 4, 5]]


WEIGHTS = {"fc.weight": ("F32", np.ones((2, 3), "f4"))}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (safetensors(WEIGHTS)[:-1], ", tensor 'fc.weight': the file is truncated"),
        (safetensors(WEIGHTS)[:20], ": the file is truncated in its header"),
        (safetensors(WEIGHTS, shape=[2, 4]), ", tensor 'fc.weight': its shape needs 32 bytes"),
        (safetensors(WEIGHTS, dtype="I16"), ", tensor 'fc.weight': the dtype is I16"),
        (safetensors(WEIGHTS, data_offsets=[0]), ": tensor 'fc.weight' lacks"),
        (
            safetensors({"a": WEIGHTS["fc.weight"], "net.fc.weight": WEIGHTS["fc.weight"]}),
            " has no tensor 'fc.weight'; the nearest name is 'net.fc.weight'",
        ),
        (b"version 1\noid sha256:0\nsize 24\n", ": this is a Git LFS pointer"),
        (b"<!DOCTYPE html>", ": this is not a safetensors file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_safetensors_is_named(kiln, content, message):
    (kiln.folder / "m.safetensors").write_bytes(content)
    assert f"m.safetensors{message}" in refusal(kiln, "load('m.safetensors')['fc.weight']")
