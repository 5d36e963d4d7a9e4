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
  pip install --quiet "git+file://$checkout" lit numpy
else
  # `build` makes the sdist first, and the wheel from that.
  pip install --quiet build
  python -m build --outdir dist "$checkout" >build.log || { tail -50 build.log; exit 1; }
  pip install --quiet dist/*.whl lit numpy
fi

cp -r "$checkout/examples" .
python examples/clip_square.py | grep 'converged: True'
lit -sv examples/*/test

if [ "${3:-}" = --tests ]; then
  pip install --quiet pytest playwright
  cp -r "$checkout"/{README.md,LICENSE,docs,pyproject.toml,test} .
  lit -sv test/lit
  python -m pytest -q
fi
