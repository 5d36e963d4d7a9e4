#!/usr/bin/env bash
# Installs the package as its users do, and runs examples outside the checkout.
# Usage: test/install.sh wheel|git [PYTHON [--tests]]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${2:-python3}" -m venv venv
export PATH="$scratch/venv/bin:$PATH"
if [ "$1" = git ]; then
  # The pip that comes with Python 3.10 cannot read a name with such a URL.
  pip install --quiet --upgrade pip
  pip install --quiet "mlir-lathe @ git+file://$checkout"
else
  # `build` makes the sdist first, and the wheel from that.
  pip install --quiet build
  python -m build --outdir dist "$checkout" >build.log || { tail -50 build.log; exit 1; }
  pip install --quiet dist/*.whl
fi

cp -r "$checkout/examples" .
python examples/clip_square.py | grep 'converged: True'
lit -sv examples/*/test

cat >square.mlir <<'MLIR'
func.func @square(%x: i32) -> i32 { %0 = arith.muli %x, %x : i32  return %0 : i32 }
func.func @main() -> i32 { %0 = arith.constant 7 : i32  %1 = call @square(%0) : (i32) -> i32  return %1 : i32 }
MLIR
lathe-run square.mlir -e main | grep -x 49
lathe-opt square.mlir --inline --check-results | grep 'constant 49'
python - <<'PYTHON'
import mlir_lathe as lathe

x = lathe.var("x")
assert lathe.prove_rule(lathe.rule("same", lathe.op("arith.andi", x, x), x)).status == "proved"
PYTHON

cp -r "$checkout"/{README.md,LICENSE,docs,pyproject.toml,test} .
# The type checkers, at the versions of the dev group.
pip install --quiet pytest $(grep -oE '(mypy|pyright\[nodejs\])==[0-9.]+' pyproject.toml)
python -m pytest -q test/python/test_typing.py

if [ "${3:-}" = --tests ]; then
  pip install --quiet --upgrade pip
  pip install --quiet --group dev
  lit -sv test/lit
  python -m pytest -q
fi
