from vico._runtime.compiling import compiled


def test_a_kernel_with_nowhere_to_be_cached_still_runs():
    without_a_file = eval("lambda number: 2 * number")
    assert compiled()(without_a_file)(21) == 42
