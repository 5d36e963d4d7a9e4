import itertools
import sys
from pathlib import Path

import pytest

_numbers = itertools.count()


@pytest.fixture
def name():
    """A pass name that no other test has used."""
    return f"test-pass-{next(_numbers)}"


@pytest.fixture
def opt(run):
    return lambda *args, **options: run(Path(sys.executable).with_name("lathe-opt"), *args, **options)
