"""The list in `cpp/interpose/README.md`, against the code and what upstream's libraries import."""

import re
import subprocess
from pathlib import Path

import mlir._mlir_libs
import pytest

from mlir_lathe import _lathe

ENGINE = Path(mlir._mlir_libs.__file__).parents[1]
SOURCES = Path(__file__).parents[3] / "cpp"
HANDLE = re.compile(
    r"\bMlir(Operation|OperationState|Value|Block|Region|Module|OpOperand|SymbolTable|RewriterBase|PatternRewriter)\b"
)

# What takes IR and needs no patch, by the reason.
UNPATCHED = {
    "It changes nothing, and upstream checks the op first": """
        AsmStateCreateForOperation LinalgGetIndexingMapsAttribute LinalgInferContractionDimensions
        LinalgInferConvolutionDimensions LinalgIsAContractionOp LinalgIsAConvolutionOp OperationDump
        OperationGetAttribute OperationGetAttributeByName OperationGetContext OperationGetLocation
        OperationGetNumAttributes OperationGetNumOperands OperationGetNumRegions OperationGetNumResults
        OperationGetNumSuccessors OperationGetOperand OperationGetRegion OperationGetResult
        OperationGetSuccessor OperationImplementsInterface OperationIsBeforeInBlock OperationPrintWithFlags
        OperationPrintWithState OperationVerify OperationWriteBytecode OperationWriteBytecodeWithConfig
        PDLResultListPushBackOperation TranslateModuleToLLVMIRToString TranslateOperationToSMTLIB""",
    "It reads only an address": """
        ModuleEqual ModuleHashValue OpOperandIsNull OperationEqual OperationHashValue""",
    "It changes nothing, and an expired value points at real IR": """
        InferShapedTypeOpInterfaceInferReturnTypes InferTypeOpInterfaceInferReturnTypes""",
    "mlirOperationCreate checks what it has gathered": """
        OperationStateAddAttributes OperationStateAddOperands OperationStateAddOwnedRegions
        OperationStateAddResults OperationStateAddSuccessors""",
    "It reads upstream's own rewriter": """
        PatternRewriterAsBase RewriterBaseGetContext RewriterBaseGetInsertionBlock
        RewriterBaseGetOperationAfterInsertion""",
    "No driver reads locations, and undoing a run restores them": "OperationSetLocation",
}


def imports_that_take_ir():
    headers = "".join(path.read_text() for path in ENGINE.glob("src/python/**/mlir-c/**/*.h"))
    parameters = dict(re.findall(r"\b(mlir[A-Z]\w+)\s*\(([^;{]*)\)\s*;", re.sub("//.*", "", headers)))
    libraries = [path for path in ENGINE.glob("_mlir_libs/*.so") if "CAPI" not in path.name]
    listing = subprocess.check_output(["nm", "--dynamic", "--undefined-only", *libraries], text=True)
    imported = set(re.findall(r"\bU (mlir\w+)", listing))
    assert all(re.fullmatch(r"mlirRegister\w+Passes", name) for name in imported - parameters.keys())
    assert not re.findall(r"\bU (_ZNK?4mlir(?!6python)\w+)", listing), "the bindings go round the C API"
    return {name for name in imported if HANDLE.search(parameters.get(name, ""))}


def test_each_import_that_takes_ir_is_patched_or_needs_no_patch():
    patched = {symbol for symbol in _lathe.redirected_symbols() if symbol.startswith("mlir")}
    excused = {f"mlir{name}" for names in UNPATCHED.values() for name in names.split()}
    imported = imports_that_take_ir()
    assert sorted(imported - patched - excused) == []
    assert sorted(excused - (imported - patched)) == []


def test_the_import_leaves_no_page_writable_that_was_not(script):
    text = """
        from mlir import ir
        def writable():
            lines = [line.split() for line in open("/proc/self/maps")]
            return {(line[0], line[5]) for line in lines if "w" in line[1] and ".so" in line[-1]}
        before = writable()
        import mlir_lathe
        loaded = {path for _, path in before}
        new = {each for each in writable() if each[1] in loaded} - before
        print(any("libLLVM" in path for path in loaded), new)
    """
    assert script(text, imports="") == "True set()\n"


@pytest.mark.skipif(not SOURCES.exists(), reason="needs the C++ sources")
def test_only_the_patches_patch():
    listing = (SOURCES / "interpose" / "README.md").read_text()
    rows = re.findall(r"^\| [^|]+ \| `(\w+\.\w+)` \| [^|]+ \| ([^|]+) \|$", listing, re.MULTILINE)
    means = re.compile(
        r"\b(redirect\w*\(\s*Importer|hook<|overwrite\(|mprotect|__wrap_|->tp_\w+, |getImpl\(\)\."
        r"|defineMethod|longjmp|~Impl|destroy_at|\w*(cls|Class)\.attr\(\S+\) =)"
    )
    found = {path for path in SOURCES.rglob("*.cpp") if means.search(path.read_text())}
    homes = {path.parent for path in found if path.name != "Walk.cpp"}
    assert homes == {SOURCES / "interpose", SOURCES / "bindings" / "patches"}
    assert {path.name for path in found} - {"Imports.cpp"} == {file for file, _ in rows} - {"pipelines.py"}
    assert all(promise.startswith("The same") or "docs/" in promise for _, promise in rows)
    assert all((SOURCES.parent / page).exists() for page in re.findall(r"docs/[\w-]+\.md", listing))
