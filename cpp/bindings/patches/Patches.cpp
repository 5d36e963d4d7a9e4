//===- Patches.cpp - Every patch of MLIR and its bindings -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Patches.h"

#include "bindings/patches/Interpose.h"

using namespace lathe;
using namespace lathe::patches;

namespace {
struct Patch {
  const char *name, *file;
  /// Null for one that changes nothing as the package is imported.
  void (*install)();
  const char *purpose, *retiredBy;
};

// clang-format off
const Patch kPatches[] = {
  {"handle tracking", "Handles.cpp", trackHandles,
   "Finds the handles that point into a piece of IR, by watching their allocation, `tp_dealloc` and `__next__`.",
   "Bindings that invalidate their own handles."},
  {"freed memory", "Handles.cpp", watchFreedMemory,
   "Makes handles expire when MLIR frees their IR, whoever erased it and on any thread.",
   "A hook in the context for the destruction of ops, blocks and arguments."},
  {"moved blocks", "Handles.cpp", followMovedBlocks,
   "Keeps the handles of a block working when it outlives the op that it was in.",
   "Block handles that do not keep the op around them."},
  {"identity", "Identity.cpp", keepIdentities,
   "Keeps the hash and equality of a handle the same after it expires or is rolled back.",
   "Bindings that invalidate their own handles."},
  {"readers", "Readers.cpp", checkReaders,
   "Makes each use of an expired handle raise, and hides the temporary parent of a top-level op.",
   "Bindings that check values, blocks and regions as they check ops."},
  {"list slots", "Readers.cpp", catchInListSlots,
   "Lets indexing a list of IR raise, where a C++ exception would end the process.",
   "Bindings that catch exceptions in those slots."},
  {"mutators", "Mutators.cpp", routeMutators,
   "Sends each change that a callback makes through its guarded rewriter.",
   "Bindings whose builders and setters tell a listener."},
  {"other drivers", "OtherDrivers.cpp", fenceOtherDrivers,
   "Keeps upstream's drivers and the transform interpreter off IR that a callback is working on.",
   "A listener among their options in the C API."},
  {"symbol tables", "SymbolTables.cpp", refreshSymbolTables,
   "Keeps an `ir.SymbolTable` right after the symbols change, and reports the changes made through it.",
   "A symbol table that hears of changes."},
  {"handle factories", "Factory.cpp", cacheValueTypes,
   "Makes handles and sets the default insertion point through private fields, and replaces `ir.Value.type`, "
   "since upstream's lookups are most of the cost of a short pattern.",
   "Cheaper public factories."},
  {"class lookup", "Classes.cpp", exposeDefinedClasses,
   "Gives each context the classes of its own Python dialects.",
   "Bindings that look classes up by context."},
  {"several bases", "Bases.cpp", nullptr,
   "Lets the class of a Python op, type or attribute have mixins, by replacing `tp_init` of nanobind's metaclass.",
   "A nanobind that accepts them."},
  {"threading switches", "Classes.cpp", keepHooksOnOneThread,
   "Keeps threads off in a context whose dialects have Python hooks.",
   "A way for a verifier or a folder to hand an exception to the caller."},
  {"diagnostic handlers", "Threads.cpp", confineDiagnosticHandlers,
   "Gives Python's handlers the GIL, and only the diagnostics of their own thread.",
   "Bindings that expect diagnostics from MLIR's workers."},
  {"thread pools", "Threads.cpp", adaptThreadPools,
   "Through virtual tables: waits without the GIL, takes the assertion trap along to tasks, and starts afresh after a fork.",
   "Bindings that release the GIL, a pool that survives a fork, and verifiers that never assert."},
  {"assertion trap", "Engine.cpp", trapEngineAssertions,
   "Turns an assertion in a verifier, or in a pattern or folder of a run, into an error.",
   "Verifiers and patterns that never assert on bad IR."},
  {"endless loops", "Engine.cpp", breakEngineLoops,
   "Ends a run that loops in folds alone, or in code that follows a cycle of uses.",
   "A greedy driver that can be stopped, and folders that mind graph regions."},
  {"private state", "Engine.cpp", nullptr,
   "Reads what a conversion has replaced, and the action handler of a context.",
   "Public accessors for both."},
  {"borrowed contexts", "BorrowedContexts.cpp", nullptr,
   "Lends Python a context that `MlirOptMain` owns, and takes it back.",
   "An `ir.Context` that need not own its context."},
  {"linker wraps", "ContextWraps.cpp", nullptr,
   "Tells `lathe-opt` of each context that `MlirOptMain` makes and destroys.",
   "A hook for that in `MlirOptMainConfig`."},
  {"pass manager", "tools/pipelines.py", nullptr,
   "Replaces `PassManager.run`, so that exceptions and Ctrl-C pass between the caller and Python passes.",
   "Bindings that carry them."},
};
// clang-format on
} // namespace

void patches::install(nb::module_ &m) {
  nb::list listing;
  for (const Patch &patch : kPatches) {
    size_t earlier = getRedirectedSymbols().size();
    if (patch.install)
      patch.install();
    nb::list symbols;
    for (const std::string &symbol :
         llvm::drop_begin(getRedirectedSymbols(), earlier))
      symbols.append(symbol);
    listing.append(nb::make_tuple(patch.name, patch.file, patch.purpose,
                                  patch.retiredBy, symbols));
  }
  applyRedirections();
  m.attr("patches") = listing;
  bindBorrowedContexts(m);
}
