# ruff: noqa: F821 (lit provides `config`)
import shlex
from pathlib import Path

import mlir_lathe as lathe

root = Path(__file__).resolve().parents[2]

lathe.configure_lit(config)
config.name = "mlir-lathe"
config.suffixes |= {".py", ".test"}
config.test_source_root = str(root / "test" / "lit")
config.test_exec_root = str(root / "build" / "lit")
config.substitutions.append(("%examples", shlex.quote(str(root / "examples"))))
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
