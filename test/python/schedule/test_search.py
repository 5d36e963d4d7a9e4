"""The example that searches over a matmul's schedules."""

from scheduling import example


def test_a_wrong_candidate_is_rejected(capsys):
    search = example("matmul_search")
    search.main(21, [search.Candidate(2, 8), search.Candidate(2, 8, halves_by="fuse")])
    right, wrong, best = capsys.readouterr().out.splitlines()
    assert right.endswith("checked")
    assert wrong.endswith("rejected: miscompile")
    assert best == "the best is 2 x 8"
