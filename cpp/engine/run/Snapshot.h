//===- Snapshot.h - A record of the IR to go back to ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SNAPSHOT_H
#define LATHE_ENGINE_RUN_SNAPSHOT_H

#include "engine/run/Observer.h"

#include "llvm/Support/Allocator.h"

namespace lathe {

/// Ops in pre-order, as flat words. By the time that those are read, the IR in
/// them may be gone. Its pointers then only serve as names.
class Description {
public:
  Description() : pages(1) {}
  Description(const Description &) = delete;
  ~Description();

  /// `parent` is null for a root.
  void add(mlir::Operation *op, mlir::Block *parent);
  bool operator==(const Description &other) const;

  /// One list would be copied as it grows. No op is in two of these.
  llvm::SmallVector<llvm::SmallVector<const void *, 0>, 1> pages;
  /// Copies, for the ops that have properties.
  llvm::SmallVector<std::pair<mlir::OperationName, void *>, 0> properties;

private:
  llvm::BumpPtrAllocator memory;
};

/// Every conversion takes one and few need it. So this is not a clone, but a
/// description from which `restore` builds one, which is far cheaper to make
/// and to drop.
class Snapshot final : public Observer {
public:
  /// Unless the driver `freesOldIR` as it goes, no new IR can have its address.
  Snapshot(Host &host, bool freesOldIR)
      : host(host), taken(host.now()), freesOldIR(freesOldIR) {}

  /// Comes before the survey of the ops in `root`, which must be isolated from
  /// above or top-level.
  void addRoot(mlir::Operation *root) { input.add(root, nullptr); }

  /// Gives each of `roots` its old attributes and contents. If it has them
  /// already they stay, unless `rebuild` is set. Handles to the old contents
  /// work again.
  void restore(llvm::ArrayRef<mlir::Operation *> roots, bool rebuild);

private:
  void survey(mlir::Operation *op) override { input.add(op, op->getBlock()); }
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;

  Host &host;
  const Host::Time taken;
  const bool freesOldIR;
  Description input;
  /// New IR, which may have the address of something old that was erased.
  std::vector<std::pair<mlir::IRUnit, Host::Time>> made;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SNAPSHOT_H
