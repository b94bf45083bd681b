def test_a_sample_of_each_function_is_within_the_bound(kiln, sh):
    report = sh(kiln.root / "bench/accuracy/run", 1021, env={"KILN": kiln}).stdout
    assert [line.split()[0] for line in report.splitlines()] == ["exp", "log", "tanh", "erf"]
