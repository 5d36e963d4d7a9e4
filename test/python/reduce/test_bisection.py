from mlir_lathe.reduce.bisection import Bisection


def ranges(chunks):
    return [(chunk.start, chunk.stop) for chunk in chunks]


def test_chunks_halve_go_backwards_and_never_repeat():
    assert ranges(Bisection(3)) == [(0, 3), (1, 3), (0, 1), (2, 3), (1, 2)]
    assert ranges(Bisection(0)) == []


def test_only_what_was_known_before_a_gain_is_skipped():
    bisection = Bisection(8)
    chunks = (chunk for chunk in bisection if chunk.width == 2)
    bisection.skip_parts_of(next(chunks))
    gain = next(chunks)
    bisection.skip_parts_of(next(chunks))
    bisection.resume_after(gain, count=6)
    assert ranges(bisection) == [(2, 4), (0, 2), (3, 4), (2, 3), (1, 2), (0, 1)]
