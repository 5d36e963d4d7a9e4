//===- Interpose.cpp - Redirecting the calls of a library -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Interpose.h"

#include "bindings/base/Upstream.h"

#include "llvm/ADT/StringMap.h"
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

/// By `Importer`.
static Redirections redirections[3];
static std::vector<std::string> redirectedSymbols;

void lathe::redirectAddress(Importer importer, llvm::StringRef symbol,
                            void *replacement) {
  redirections[static_cast<int>(importer)][symbol] = {replacement};
  redirectedSymbols.push_back(symbol.str());
}

const std::vector<std::string> &lathe::getRedirectedSymbols() {
  return redirectedSymbols;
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
      throw std::system_error(errno, std::generic_category(),
                              "cannot patch MLIR");
  };
  protect(PROT_READ | PROT_WRITE);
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

/// Loads the library at `path` for good, and redirects its imports.
static void patchImports(const std::string &path, Importer importer) {
  link_map *library = nullptr;
  void *handle = dlopen(path.c_str(), RTLD_LAZY);
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library))
    throw std::runtime_error(dlerror());

  auto *symbols =
      reinterpret_cast<const ElfW(Sym) *>(dynamicEntry(*library, DT_SYMTAB));
  auto *names =
      reinterpret_cast<const char *>(dynamicEntry(*library, DT_STRTAB));
  Redirections &wanted = redirections[static_cast<int>(importer)];
  for (auto [table, bytes] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    // The second table has the functions whose address is taken. The engine
    // does not do that with ours, and has a million entries there.
    if (table == DT_RELA && importer == Importer::Engine)
      continue;
    llvm::ArrayRef relocations(
        reinterpret_cast<const ElfW(Rela) *>(dynamicEntry(*library, table)),
        dynamicEntry(*library, bytes) / sizeof(ElfW(Rela)));
    for (const ElfW(Rela) &relocation : relocations) {
      size_t index = ELF64_R_SYM(relocation.r_info);
      auto found =
          index ? wanted.find(names + symbols[index].st_name) : wanted.end();
      if (found == wanted.end())
        continue;
      overwrite(
          reinterpret_cast<void **>(library->l_addr + relocation.r_offset),
          found->second.replacement);
      found->second.applied = true;
    }
  }
}

template <typename Function>
static std::string libraryOf(Function *function) {
  Dl_info info;
  dladdr(reinterpret_cast<void *>(function), &info);
  return info.dli_fname;
}

void lathe::applyRedirections() {
  namespace path = llvm::sys::path;
  std::string engine = libraryOf(mlirOperationVerify);
  patchImports(engine, Importer::Engine);
  patchImports(libraryOf(applyRedirections), Importer::Self);
  std::error_code error;
  for (llvm::sys::fs::directory_iterator file(path::parent_path(engine), error),
       end;
       file != end; file.increment(error))
    if (path::extension(file->path()) == ".so" && file->path() != engine)
      patchImports(file->path(), Importer::Bindings);

  // What this extension calls is up to its compiler.
  for (Importer importer : {Importer::Bindings, Importer::Engine})
    for (const auto &entry : redirections[static_cast<int>(importer)])
      if (!entry.second.applied)
        throw std::runtime_error("cannot observe the calls to " +
                                 entry.first().str());
}
