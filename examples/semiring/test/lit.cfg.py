# ruff: noqa: F821 (lit provides `config`)
from pathlib import Path

import mlir_lathe as lathe

config.name = "semiring"
config.environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
config.substitutions.append(("%semi-opt", "lathe-opt --load semiring"))
lathe.configure_lit(config)
