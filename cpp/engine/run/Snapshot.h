//===- Snapshot.h - A record of the IR to go back to ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SNAPSHOT_H
#define LATHE_ENGINE_RUN_SNAPSHOT_H

#include "engine/run/Host.h"

#include "llvm/Support/Allocator.h"

namespace lathe {

/// Every conversion takes one and few need it. So this is not a clone, but a
/// flat description from which `restore` builds one, which is far cheaper to
/// make and to drop.
class Snapshot {
public:
  explicit Snapshot(Host &host) : host(host) {}
  Snapshot(const Snapshot &) = delete;
  ~Snapshot();

  /// Takes the ops in pre-order. Each root must be isolated from above or
  /// top-level.
  void record(mlir::Operation *op, bool isRoot);

  /// Gives each root its old attributes and contents. The roots keep their
  /// identity, and handles from before the snapshot point at the old contents.
  void restore();

private:
  struct OpRecord;
  struct BlockRecord;
  struct RegionRecord;
  class Rebuilder;

  template <typename T>
  llvm::MutableArrayRef<T> allocate(size_t size) {
    return {size ? memory.Allocate<T>(size) : nullptr, size};
  }
  BlockRecord describe(mlir::Block *block);

  Host &host;
  llvm::BumpPtrAllocatorImpl<llvm::MallocAllocator, 4096, 4096, 4> memory;
  std::vector<OpRecord *> ops;
  std::vector<std::pair<mlir::OperationName, void *>> properties;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SNAPSHOT_H
