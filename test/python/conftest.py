import pytest
from mlir import ir


@pytest.fixture
def context():
    with ir.Context() as context, ir.Location.unknown():
        yield context
