import pytest

from mlir_lathe import _engine


def test_another_mlir_is_refused_with_both_versions():
    with pytest.raises(ImportError, match=r"needs MLIR 22\.1\.8.* is MLIR 21\.1\.0"):
        _engine._check((21, 1, 0))
