"""Short ways to try a plan on the front end."""

import textwrap

from differential import judge


def kernel(body, parameters="x: f32[3, 4]"):
    return f"def k({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def agrees(kiln, text, mutable=(), **inputs):
    count = len(judge.run(text, "k", inputs, mutable))
    found = kiln.run(kiln.plan(text), "k", "--backend", "interp", outputs=count, **inputs)
    assert judge.disagreement(found, text, "k", inputs, mutable) is None


def refusal(kiln, text, *options):
    plan = kiln.folder / "test.plan"
    plan.write_bytes(text if isinstance(text, bytes) else text.encode())
    return kiln("explain", "test.plan", "--dump-after", "read", *options, status=1).stderr


def graph(kiln, text, *options):
    return kiln("explain", kiln.plan(text), "--dump-after", "read", *options).stdout
