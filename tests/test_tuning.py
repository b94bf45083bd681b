"""`kiln tune`, tuning files and random schedules."""

import re

import pytest

PLAN = "def product(a: f32[24, 40], b: f32[40, 32]): return a @ b"
TILE = "tile 3x8x1, lanes along 1, 16 bytes, edge narrow, unroll 5, innermost 0"
TARGET = ("--target", "x86-64-v3")


@pytest.fixture(scope="module")
def nest(module_kiln):
    """The line that names the product's nest."""
    report = module_kiln("explain", module_kiln.plan(PLAN), *TARGET, "--dump-after", "tuning").stdout
    return re.search(r"nest 24x32, dot over 40;.*", report)[0]


def records(nest, tile=TILE):
    return f"kiln tuning 1\nkernel product on x86-64-v3\n  {nest}\n    {tile}\n"


def schedule(kiln, text, plan=PLAN, **options):
    (kiln.folder / "t.tuning").write_bytes(text if isinstance(text, bytes) else text.encode())
    return kiln(
        "explain", kiln.plan(plan), *TARGET, "--tuning", "t.tuning", "--dump-after", "tuning", **options
    )


def test_a_record_decides_the_tile_however_it_was_saved(kiln, nest):
    clean = records(nest)
    for text in (
        clean,
        "\ufeff" + clean.replace("\n", "\r\n"),
        clean.replace("\n", "\r").rstrip(),
        clean.replace(" ", "\u00a0").encode("utf-16"),
        "# größe\n\n" + clean.replace(" ", " \t").replace("\n", "  # why\n\n"),
        records(nest, TILE.replace("3x8", "2x8")) + "\ufeff" + clean,
    ):
        done = schedule(kiln, text)
        assert TILE in done.stdout and not done.stderr, repr(text)
    assert TILE not in schedule(kiln, "kiln tuning 1").stdout


def test_a_stale_record_is_skipped_with_a_warning(kiln, nest):
    for text, plan in (
        (records(nest), PLAN.replace("24", "25")),
        (records(nest), PLAN + " + 1"),
        (records(nest).replace("v3", "v4"), PLAN),
        (records(nest, "strategy 9 of 9"), PLAN),
    ):
        done = schedule(kiln, text, plan)
        assert TILE not in done.stdout
        assert "warning: 0 of the 1 records in t.tuning fit" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3x8x1", "3x8x2", "t.tuning:4:5: error: this tile does not suit"),  # another order of the fold
        ("3x8x1", "25x8x1", "does not suit"),
        ("16 bytes", "64 bytes", "does not suit"),
        ("along 1", "along 1 1", "does not suit"),
        ("3x8x1", "3x8", "t.tuning:4:5: error: expected a size for each of the nest's 3 axes"),
        ("unroll 5", "unroll 4294967301", "expected a size"),
        ("narrow", "wide", "expected a size"),
        (
            "kernel product",
            "kernal product",
            "t.tuning:2:1: error: expected a line that starts with 'kernel'",
        ),
        ("tuning 1", "tuning 2", "run kiln tune again"),
        ("kiln tuning 1", "", "not a tuning file"),
        ("\n", "\0\n", "UTF-8"),
    ],
)
def test_a_wrong_file_is_refused(kiln, nest, old, new, message):
    assert message in schedule(kiln, records(nest).replace(old, new), status=1).stderr


def test_the_depfile_names_the_tuning(kiln, nest):
    schedule(kiln, records(nest))
    kiln("gen", "test.plan", *TARGET, "--tuning", "t.tuning", "--depfile", "k.d", "-o", "k.c")
    assert "t.tuning" in (kiln.folder / "k.d").read_text()


def test_tune_writes_a_file_that_gives_the_same_bits(kiln):
    plan = kiln.plan(PLAN + "\ndef turn(x: Mut[f64[9, 9]]): x[...] = x.T")
    assert "[2/2] turn on" in kiln("tune", plan, "--seconds", "2", "-o", "t.tuning").stderr
    assert (kiln.folder / "t.tuning").read_text().startswith("kiln tuning 1\n")
    kiln("check", plan, "--tuning", "t.tuning", "--backend", "c", "--target", "native")
    assert not kiln("explain", plan, "--tuning", "t.tuning").stderr


def test_tune_finds_out_at_once_that_it_cannot_write(kiln):
    error = kiln("tune", kiln.plan(PLAN), "-o", "no/t.tuning", status=1).stderr
    assert error.startswith("error: cannot write no/t.tuning")


def test_random_schedules_differ_and_give_the_same_bits(kiln):
    plan = kiln.plan("""
        def product(a: f32[37, 29], b: f32[29, 43], c: f32[43]): return relu(a @ b + c)
        def turn(x: f64[11, 21, 7]): return permute_dims(x, (2, 0, 1))
        def folds(x: f32[19, 75]): return sum(x, axis=1), argmax(x, axis=0), softmax(x)
    """)
    reports = [kiln("explain", plan, "--random-schedule", seed).stdout for seed in (1, 2, 1)]
    assert reports[0] == reports[2] != reports[1]
    for seed in (1, 2, 3):
        kiln(
            "check",
            plan,
            "--random-schedule",
            seed,
            "--backend",
            "c",
            "--target",
            "native",
            env={"CC": "cc -O0"},
        )


@pytest.mark.parametrize("schedule", [(), ("--random-schedule", 1), ("--random-schedule", 8)])
def test_riders_give_the_same_bits(kiln, schedule):
    options = ("--backend", "c", "--target", "native", *schedule)
    kiln("check", kiln.root / "tests/riders.plan", *options, env={"CC": "cc -O0"})
