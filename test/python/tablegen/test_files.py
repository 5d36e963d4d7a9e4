"""Finding, caching and sharing files, and the commands that read them."""

import subprocess

import mlir
import pytest
from mlir import ir

import mlir_lathe as lathe


def load(folder, name="shop/ShopOps.td", **options):
    return lathe.load_tablegen(folder / name, [folder], **options)


def test_files_share_the_dialects_that_they_have_in_common(copied):
    Shop = load(copied)
    with ir.Context():
        Shop.load()
        assert not isinstance(ir.Operation.parse('"goods.any"() : () -> ()'), lathe.Dialect.Operation)
    Goods = load(copied, "goods/GoodsOps.td")
    assert (Shop.__name__, Goods) == ("Shop", load(copied, dialect="goods"))
    with ir.Context():
        Shop.load()
        assert isinstance(ir.Operation.parse("goods.pack : <[] of i1>"), Goods.PackOp)
        with pytest.raises(ir.MLIRError, match="unregistered operation"):
            ir.Operation.parse('"goods.any"() : () -> ()')
    with ir.Context():
        load(copied, "goods/GoodsOps.td", partial=True).load()
        assert "!goods.other<1>" in str(ir.Operation.parse('"goods.any"() : () -> !goods.other<1>'))


def test_a_second_load_runs_nothing_until_a_source_changes(copied, tmp_path, monkeypatch):
    runs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **kwargs: runs.append(1) or run(*args, **kwargs))
    early = tmp_path / "early"
    (early / "goods").mkdir(parents=True)

    def load_again():
        runs.clear()
        return lathe.load_tablegen(copied / "goods/GoodsOps.td", [early, copied])

    first = load_again()
    assert runs
    assert (load_again(), runs) == (first, [])

    types = copied / "goods/GoodsTypes.td"
    types.write_text(types.read_text().replace('"crate"', '"box"'))
    assert (first.CrateType.type_name, load_again().CrateType.type_name) == ("goods.crate", "goods.box")

    (early / "goods/GoodsTypes.td").write_text(types.read_text().replace('"box"', '"tin"'))
    assert load_again().CrateType.type_name == "goods.tin"


def test_a_damaged_or_unwritable_cache_is_passed_over(copied, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Goods = load(copied, "goods/GoodsOps.td")
    (entry,) = (tmp_path / "cache").rglob("*.json")
    entry.write_text(entry.read_text()[:100])
    assert load(copied, "goods/GoodsOps.td") is Goods
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))
    assert load(copied, "goods/GoodsOps.td") is Goods


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\ninclude "Gone.td"', r"(?s)Bad.td:2:\d+: error: .*help: name the folder that holds 'Gone.td'"),
        ("\n\ndef X : Missing;", r"Bad.td:3:\d+: error: Couldn't find class 'Missing'"),
        ("def X;", "Bad.td defines no dialect"),
        (
            'include "mlir/Dialect/Arith/IR/ArithBase.td"',
            r"but MLIR's own, which are there already \(arith\)",
        ),
    ],
)
def test_errors_name_the_file_and_the_line(write, text, message):
    path = write("Bad.td", "")
    path.write_text(text)
    with pytest.raises(lathe.UsageError, match=message):
        lathe.load_tablegen(path)


def test_other_errors(copied, monkeypatch):
    with pytest.raises(lathe.UsageError, match="there is no file"):
        load(copied, "None.td")
    with pytest.raises(lathe.UsageError, match="there is no folder"):
        lathe.load_tablegen(copied / "shop/ShopOps.td", ["nowhere"])
    with pytest.raises(lathe.UsageError, match="Did you mean 'goods'"):
        load(copied, dialect="good")
    monkeypatch.setattr(mlir, "__path__", [])
    with pytest.raises(lathe.UsageError, match=r"(?s)GoodsDialect.td:4:.*install 'mlir-lathe\[tablegen\]'"):
        load(copied, "goods/GoodsDialect.td")


SOURCE = """func.func @main() -> i32 {
  %c = arith.constant 7 : i32
  %dead = shop.add %c, %c : i32
  return %c : i32
}"""


def test_the_commands_load_files(run, copied):
    loads = ["--load", copied / "shop/ShopOps.td"]
    assert run("lathe-opt", *loads, f"-I{copied}", input=SOURCE).out.count("shop.add") == 1
    assert run("lathe-run", *loads, "-I", copied, "--canonicalize", input=SOURCE).out.strip() == "7"
    listed = run("lathe-opt", *loads, "-I", copied, "--list-opaque").out
    assert "ShopOps.td:16: shop.add: its folder: nothing is folded\n" in listed
    failed = run("lathe-opt", *loads, input=SOURCE)
    assert failed.returncode == 1
    assert "ShopOps.td:1:9: error: could not find include file 'goods/GoodsTypes.td'" in failed.err


def test_stubs_show_an_imported_dialect(run, write, copied):
    loading = f"lathe.load_tablegen('{copied}/shop/ShopOps.td', ['{copied}']"
    module = write("market.py", f"Shop = {loading})\nGoods = {loading}, dialect='goods')")
    assert run("lathe-stubs", module).returncode == 0
    stub = module.with_suffix(".pyi").read_text()
    compile(stub, "market.pyi", "exec")
    for line in (
        "class Shop(_lathe.Dialect, name='shop'):",
        "class SellOp(_lathe.Dialect.Operation):",
        "days: list[int]\n",
        "delay: int | None",
        "groups: list[list[_ir.Value[_t.Any]]]",
        "crates: list[Goods.CrateType]",
        "grade: Goods.Grade",
        "Fine = 3",
        "-> Goods.LabelAttr:",
    ):
        assert line in stub
    assert run("lathe-stubs", copied / "goods/GoodsOps.td", "-I", copied).returncode == 0
    assert "class PackOp(" in (copied / "goods/GoodsOps.pyi").read_text()


def test_the_reducer_loads_files(run, write, copied):
    source = write(
        "in.mlir", SOURCE.replace("%dead = shop.add", "%0 = arith.muli %c, %c : i32\n%1 = shop.add")
    )
    done = run(
        "lathe-reduce",
        source,
        "--load",
        copied / "shop/ShopOps.td",
        "-I",
        copied,
        "--",
        "grep",
        "-q",
        "shop.add",
    )
    assert "= shop.add %" in done.out
    assert "arith.muli" not in done.out


def test_the_fuzzer_makes_the_ops_of_a_file(run, copied):
    loads = ["--load", copied / "shop/ShopOps.td", "-I", copied]
    done = run("lathe-fuzz", *loads, "--canonicalize", "--programs=8", "-j1")
    assert "0 faults in 8 programs" in done.out
    assert "cannot lower 'shop." in done.out


def test_a_suite_whose_run_lines_load_files_is_checked(run, write, copied):
    write(
        "narrow.mlir",
        """
        // RUN: lathe-opt %s --load %S/td/shop/ShopOps.td -I %S/td --canonicalize
        func.func @narrow(%x: index) -> index {
          %byte = arith.index_cast %x : index to i8
          %back = arith.index_cast %byte : i8 to index
          return %back : index
        }
        func.func @sum(%x: i32) {
          %dead = shop.add %x, %x : i32
          return
        }""",
    )
    out = run("lathe-check", "narrow.mlir").out
    assert "pattern 'IndexCastOfIndexCast'" in out
    assert "unchecked: cannot lower 'shop.add'" in out
