//===- Interpose.cpp - Observing upstream's bindings ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Interpose.h"

#include "bindings/support/Interop.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;

/// Returns the entry `tag` of the library's dynamic section, or 0. glibc has
/// already added the load address to those that are addresses.
static uintptr_t dynamicEntry(const link_map &library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = library.l_ld; entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == tag)
      return entry->d_un.d_val;
  return 0;
}

static bool overwrite(uintptr_t slot, void *value) {
  // The slot is read-only if the library was linked with `-z now`.
  uintptr_t pageSize = sysconf(_SC_PAGESIZE);
  if (mprotect(reinterpret_cast<void *>(slot & ~(pageSize - 1)), pageSize,
               PROT_READ | PROT_WRITE))
    return false;
  *reinterpret_cast<void **>(slot) = value;
  return true;
}

void lathe::interpose(const void *address, StringRef symbol,
                      void *replacement) {
  Dl_info info;
  link_map *library = nullptr;
  if (!dladdr1(address, &info, reinterpret_cast<void **>(&library),
               RTLD_DL_LINKMAP))
    throw std::runtime_error("no library imports " + symbol.str());

  auto *symbols =
      reinterpret_cast<const ElfW(Sym) *>(dynamicEntry(*library, DT_SYMTAB));
  auto *names =
      reinterpret_cast<const char *>(dynamicEntry(*library, DT_STRTAB));
  bool patched = false;
  for (auto [table, bytes] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    ArrayRef relocations(
        reinterpret_cast<const ElfW(Rela) *>(dynamicEntry(*library, table)),
        dynamicEntry(*library, bytes) / sizeof(ElfW(Rela)));
    for (const ElfW(Rela) &relocation : relocations)
      if (size_t index = ELF64_R_SYM(relocation.r_info);
          index && symbol == names + symbols[index].st_name)
        patched |=
            overwrite(library->l_addr + relocation.r_offset, replacement);
    if (patched)
      return;
  }
  throw std::runtime_error("cannot observe the calls from " +
                           std::string(info.dli_fname) + " to " + symbol.str());
}

const void *lathe::upstreamSupportLibrary() {
  return reinterpret_cast<const void *>(&upstream::getUniqueResult);
}
