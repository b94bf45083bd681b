"""A `for` stays one loop where it can, and always means what its unrolled form would."""

import numpy as np
import pytest
from plans import agrees, graph, kernel

# Each stays one loop. `N` is 200, and then an argument.
LOOPS = {
    "recurrence": """
        h = x[0] * 0
        for t in range(N):
            h = tanh(h * 0.5 + x[t])
            y[t] = h
        return h
    """,
    "number to array": """
        s = 0.0
        for t in range(N):
            s = s + x[t]
            y[t] = s
        return s
    """,
    "products of the counter": """
        for t in range(N):
            y[t] = x[(t * t) % 7] * ((t - 100) * (50 - t))
    """,
    "backwards": """
        s = x[0].copy()
        for t in reversed(range(N)):
            s += x[t]
            y[t] = s
    """,
    "slices backwards": """
        for t in reversed(range(N)):
            y[t:t + 3] += x[t]
    """,
    "slices": """
        for t in range(N):
            y[2 * t:2 * t + 2] = x[t:t + 4:2] * (t * 0.25)
    """,
    "stepped integer": """
        at = 3
        for _ in range(N):
            y[at] = x[at - 1]
            at += 2
        return x * at
    """,
    "float state": """
        phase = 0.0
        for t in range(N):
            phase += 0.1
            y[t] = x[t] * phase
    """,
    "ring": """
        ring = zeros((8, 2), f32)
        for t in range(N):
            y[t] = ring[(t + 3) % 8]
            ring[t % 8] = x[t]
    """,
    "delays": """
        a = b = x[0]
        for t in range(N):
            a, b = x[t], a
            y[t] = a - b
        return b
    """,
    "tuple": """
        s = (x[0], (x[1], 2))
        for t in range(N):
            s = (s[1][0] + x[t], (s[0], 2))
        y[0] = s[0]
    """,
    "state in Mut": """
        h = y[0]
        for t in range(N):
            h = maximum(h, x[t])
        y[0] = h
        return h
    """,
    "nested": """
        for i in range(N):
            for j in range(200):
                y[i] += x[i + j]
    """,
    "choice": """
        for t in range(N):
            y[t] = where(t < 7, x[t], -x[t])
    """,
}
FIXED_LOOPS = {
    "slices from the end": """
        for t in range(N):
            y[t] = sum(x[-t - 4 : -t - 1], axis=0)
    """,
    "first pass differs": """
        for t in range(N):
            y[t] = x[t] + y[t - 1] if t > 0 else x[t]
    """,
    "rows": """
        for t, (a, b) in enumerate(zip(x[:N], x[::-1])):
            y[t] = a * b
    """,
    "temporary kept": """
        for t in range(N):
            last = x[t] * 2
            y[t] = last
        return last * t
    """,
    "appended": """
        h, all = x[0], []
        for t in range(N):
            h = maximum(h, x[t])
            all.append(h)
        y[:N] = stack(all)
        return all[7]
    """,
    "a constant for each pass": """
        W = [array([[i, 1], [2, -i]], f32) for i in range(12)]
        for t, w in enumerate(W):
            y[t] = x[t] @ w
    """,
}
UNROLLED = {
    "writes a pass's constant": """
        W = [full(2, i, f32) for i in range(N)]
        for t, w in enumerate(W):
            y[t] = x[t] * w
        W[-1] += 1
        return w
    """,
    "reads its list": """
        all = [x[0]]
        for t in range(N):
            y[t] = all[-1] + x[t]
            all.append(x[t] * len(all))
    """,
    "appends its start": """
        h, all = y[0], []
        for t in range(N):
            all.append(h)
            h = h + x[t]
        y[0] = 7
        return all[0]
    """,
    "appends what it writes": """
        h, all = x[0] * 1, []
        for t in range(N):
            h += x[t]
            all.append(h)
        y[:N] = stack(all)
    """,
    "growing slice": """
        for t in range(1, N):
            y[t] = sum(x[:t], axis=0)
    """,
    "branch": """
        for t in range(N):
            if t % 3:
                y[t] = x[t]
    """,
    "alias after": """
        for t in range(N):
            row = y[t]
            row += x[t]
        row *= 2
    """,
    "two names": """
        a = x[0]
        for t in range(N):
            a = a + x[t]
            b = a
        b += 1
        y[0] = a
    """,
    "ping-pong": """
        u, v = y[0], y[1]
        for t in range(N):
            v[...] = u + x[t]
            u, v = v, u
    """,
    "number after": """
        k = 0.0
        for t in range(N):
            k += 0.5
            y[t] = x[t] * k
        return x[:int(k)]
    """,
    "constants": """
        c = zeros(N)
        for t in range(N):
            c[t] = t
        y[:N, 0] = sin(c)
    """,
}


def loop_agrees(kiln, body, n):
    """Returns the number of nodes in its graph."""
    x = np.random.default_rng(0).integers(-9, 9, (410, 2)).astype(np.float32)
    text = kernel(body.replace("N", n), "x: f32[410, 2], y: Mut[f32[410, 2]], n: i32")
    agrees(kiln, text, ["y"], x=x, y=x[::-1].copy(), n=np.int32(77))
    return graph(kiln, text).count("\n")


@pytest.mark.parametrize(
    ("name", "n"), [*((name, "200") for name in LOOPS | FIXED_LOOPS), *((name, "n") for name in LOOPS)]
)
def test_loops_stay_loops(kiln, name, n):
    assert loop_agrees(kiln, (LOOPS | FIXED_LOOPS)[name], n) < 100


@pytest.mark.parametrize("name", UNROLLED)
def test_loops_that_need_unrolling(kiln, name):
    loop_agrees(kiln, UNROLLED[name], "200")


def test_layers_from_a_file_share_one_loop(kiln):
    weights = np.random.default_rng(0).integers(1, 3, (12, 2, 2)).astype(np.float32)
    for i, w in enumerate(weights):
        np.save(kiln.folder / f"layer{i:02d}.npy", w)
    text = kernel("for i in range(12):\n    x = x @ load(f'layer{i:02d}.npy')\nreturn x", "x: f32[2]")
    assert graph(kiln, text).count(" dot ") == 1
    [found] = kiln.run(kiln.plan(text), "k", "--backend", "interp", x=np.float32([1, -2]))
    assert (found == np.linalg.multi_dot([[1, -2], *weights])).all()


@pytest.mark.parametrize("pair", ["({})", "[{}]"])
def test_layers_from_a_list_share_one_loop(kiln, pair):
    layer = pair.format("full((4, 4), i + 1, f32), arange(4, dtype=f32) - i")
    text = f"LAYERS = [{layer} for i in range(12)]\n" + kernel(
        "for w, b in LAYERS: x = tanh(x @ w + b)\nreturn x"
    )
    assert graph(kiln, text).count(" dot ") == 1
    agrees(kiln, text, x=np.eye(3, 4, dtype=np.float32))


def test_a_loop_with_no_passes_changes_nothing(kiln):
    text = kernel("h = x\nfor _ in range(n):\n    h = h * 2\nreturn h", "x: f32[3, 4], n: i64")
    agrees(kiln, text, x=np.ones((3, 4), np.float32), n=np.int64(-3))
