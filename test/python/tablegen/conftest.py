import shutil
from pathlib import Path

import pytest

import mlir_lathe as lathe

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def Shop(context):
    """The dialect as its file has it, in the current context."""
    dialect = lathe.load_tablegen(INPUTS / "shop/ShopOps.td", [INPUTS])
    dialect.load()
    return dialect


@pytest.fixture
def Goods(Shop):
    return lathe.load_tablegen(INPUTS / "shop/ShopOps.td", [INPUTS], dialect="goods")


@pytest.fixture
def copied(tmp_path):
    """A copy of the files, whose dialects are not those of the other tests."""
    return Path(shutil.copytree(INPUTS, tmp_path / "td"))
