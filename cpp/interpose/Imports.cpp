//===- Imports.cpp - Redirecting the calls of a library -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "interpose/Interpose.h"

#include "mlir-c/IR.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/DJB.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace lathe;

namespace {
struct Redirection {
  void *replacement;
  bool applied = false;
};
using Redirections = llvm::StringMap<Redirection>;
} // namespace

static Redirections &redirectionsOf(Importer importer) {
  static Redirections all[4];
  return all[static_cast<int>(importer)];
}

/// The first thing that went wrong.
static std::string importFailure;

void lathe::redirectAddress(Importer importer, llvm::StringRef symbol,
                            void *replacement) {
  redirectionsOf(importer)[symbol] = {replacement};
}

std::vector<std::string> lathe::getRedirectedSymbols() {
  auto symbols = redirectionsOf(Importer::Bindings).keys();
  return {symbols.begin(), symbols.end()};
}

/// Whether the loader has protected `page` after relocating its library. Tables
/// of addresses are either there, or writable.
static bool isReadOnly(uintptr_t page, uintptr_t pageSize) {
  auto protects = [&](const dl_phdr_info &library) {
    return llvm::any_of(llvm::ArrayRef(library.dlpi_phdr, library.dlpi_phnum),
                        [&](const ElfW(Phdr) &segment) {
                          uintptr_t start = library.dlpi_addr + segment.p_vaddr;
                          return segment.p_type == PT_GNU_RELRO &&
                                 llvm::alignDown(start, pageSize) <= page &&
                                 page < llvm::alignDown(start + segment.p_memsz,
                                                        pageSize);
                        });
  };
  return dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *test) -> int {
        return (*static_cast<decltype(protects) *>(test))(*library);
      },
      &protects);
}

void lathe::overwrite(void **slot, void *value) {
  uintptr_t pageSize = sysconf(_SC_PAGESIZE);
  uintptr_t page = llvm::alignDown(reinterpret_cast<uintptr_t>(slot), pageSize);
  bool readOnly = isReadOnly(page, pageSize);
  auto protect = [&](int flags) {
    if (readOnly && mprotect(reinterpret_cast<void *>(page), pageSize, flags))
      importFailure = std::string("cannot patch MLIR: ") + strerror(errno);
    return importFailure.empty();
  };
  if (protect(PROT_READ | PROT_WRITE))
    *slot = value;
  protect(PROT_READ);
}

/// Returns the entry `tag` of the library's dynamic section, or 0. glibc has
/// already added the load address to those that are addresses.
static uintptr_t dynamicEntry(const link_map &library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = library.l_ld; entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == tag)
      return entry->d_un.d_val;
  return 0;
}

/// Returns a test of whether a symbol, by its index, may have one of `names`.
/// Reading all the names in the engine would take longer than the rest of our
/// import, so this asks the hashes that a library keeps for the loader.
static auto maybeAmong(const Redirections &names, const link_map &library) {
  llvm::DenseSet<uint32_t> wanted;
  for (llvm::StringRef name : names.keys())
    wanted.insert(llvm::djbHash(name) >> 1);
  // It has the number of buckets, the first symbol with a hash, the size of a
  // filter and a shift; and then the filter, the buckets and the hashes.
  auto *table =
      reinterpret_cast<const uint32_t *>(dynamicEntry(library, DT_GNU_HASH));
  return [table, wanted](size_t index) {
    if (!table || index < table[1])
      return true;
    size_t start = 4 + table[2] * sizeof(ElfW(Addr)) / 4 + table[0];
    return wanted.contains(table[start + index - table[1]] >> 1);
  };
}

static void patchImports(const link_map &library, Importer importer) {
  auto *symbols =
      reinterpret_cast<const ElfW(Sym) *>(dynamicEntry(library, DT_SYMTAB));
  auto *names =
      reinterpret_cast<const char *>(dynamicEntry(library, DT_STRTAB));
  Redirections &wanted = redirectionsOf(importer);
  auto mayBeWanted = maybeAmong(wanted, library);
  // The second table has the functions whose address is taken.
  for (auto [table, bytes] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    llvm::ArrayRef relocations(
        reinterpret_cast<const ElfW(Rela) *>(dynamicEntry(library, table)),
        dynamicEntry(library, bytes) / sizeof(ElfW(Rela)));
    // Most entries have no symbol, and those come first.
    if (table == DT_RELA)
      relocations = relocations.drop_front(dynamicEntry(library, DT_RELACOUNT));
    for (const ElfW(Rela) &relocation : relocations) {
      size_t index = ELF64_R_SYM(relocation.r_info);
      if (!index || !mayBeWanted(index))
        continue;
      auto found = wanted.find(names + symbols[index].st_name);
      if (found == wanted.end())
        continue;
      overwrite(reinterpret_cast<void **>(library.l_addr + relocation.r_offset),
                found->second.replacement);
      found->second.applied = true;
    }
  }
}

/// Returns the library that has `function`, after patching it.
static const link_map &patchLibraryOf(void *function, Importer importer) {
  Dl_info info;
  link_map *library = nullptr;
  dladdr1(function, &info, reinterpret_cast<void **>(&library),
          RTLD_DL_LINKMAP);
  if (!redirectionsOf(importer).empty())
    patchImports(*library, importer);
  return *library;
}

/// Loads the libraries beside `engine` for good, and patches them.
static void patchBindings(llvm::StringRef engine) {
  namespace path = llvm::sys::path;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator file(path::parent_path(engine), error),
       end;
       file != end; file.increment(error)) {
    if (path::extension(file->path()) != ".so" || file->path() == engine)
      continue;
    link_map *library = nullptr;
    void *handle = dlopen(file->path().c_str(), RTLD_LAZY);
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library))
      importFailure = dlerror();
    else
      patchImports(*library, Importer::Bindings);
  }
}

llvm::Error lathe::applyRedirections() {
  const link_map &engine = patchLibraryOf(
      reinterpret_cast<void *>(mlirOperationVerify), Importer::Engine);
  patchLibraryOf(reinterpret_cast<void *>(patchBindings), Importer::Self);
  if (void *python = dlsym(RTLD_DEFAULT, "Py_Initialize"))
    patchLibraryOf(python, Importer::Interpreter);
  if (!redirectionsOf(Importer::Bindings).empty())
    patchBindings(engine.l_name);

  // What this extension and Python call is up to their compilers.
  for (Importer importer : {Importer::Bindings, Importer::Engine})
    for (const auto &entry : redirectionsOf(importer))
      if (!entry.second.applied)
        importFailure = "cannot observe the calls to " + entry.first().str();
  return importFailure.empty() ? llvm::Error::success()
                               : llvm::createStringError(importFailure);
}
