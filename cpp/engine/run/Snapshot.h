//===- Snapshot.h - A record of the IR to go back to ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SNAPSHOT_H
#define LATHE_ENGINE_RUN_SNAPSHOT_H

#include "engine/run/Host.h"
#include "engine/run/Observer.h"

#include "llvm/Support/Allocator.h"

namespace lathe {

/// Every conversion takes one and few need it. So this is not a clone, but a
/// flat description from which `restore` builds one, which is far cheaper to
/// make and to drop.
class Snapshot final : public Observer {
public:
  explicit Snapshot(Host &host) : host(host), taken(host.now()) {}
  Snapshot(const Snapshot &) = delete;
  ~Snapshot() override;

  /// Comes before the survey of the ops in `root`, which must be isolated from
  /// above or top-level.
  void addRoot(mlir::Operation *root) { record(root, nullptr); }

  /// Gives each root its old attributes and contents. If it has them already
  /// they stay, unless `rebuild` is set. Handles to the old contents work
  /// again.
  void restore(bool rebuild);

private:
  void survey(mlir::Operation *op) override { record(op, op->getBlock()); }
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;

  void record(mlir::Operation *op, mlir::Block *parent);
  struct ValueRecord;
  struct OpRecord;
  struct BlockRecord;
  struct RegionRecord;
  class Rebuilder;

  template <typename T>
  llvm::MutableArrayRef<T> allocate(size_t size) {
    return {size ? memory.Allocate<T>(size) : nullptr, size};
  }
  BlockRecord describe(mlir::Block *block);
  /// Whether `op` and all in it are as the next of `records` say. Takes those.
  static bool matches(mlir::Operation *op, llvm::ArrayRef<OpRecord *> &records);

  Host &host;
  const Host::Time taken;
  /// New IR, which may have the address of something old that was erased.
  std::vector<std::pair<mlir::IRUnit, Host::Time>> made;
  llvm::BumpPtrAllocatorImpl<llvm::MallocAllocator, 4096, 4096, 4> memory;
  std::vector<OpRecord *> ops;
  std::vector<std::pair<mlir::OperationName, void *>> properties;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SNAPSHOT_H
