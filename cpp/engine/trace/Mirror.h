//===- Mirror.h - Describes the IR as a tree of lines ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TRACE_MIRROR_H
#define LATHE_ENGINE_TRACE_MIRROR_H

#include "engine/run/Run.h"
#include "engine/trace/LinePrinter.h"

namespace lathe {

/// No two nodes ever have one id. 0 stands for no node, and for the roots'
/// parent.
using NodeId = uint32_t;

/// Has a node for each op, region and block, and logs what it looks like and
/// where it is. The tree itself is kept by `mlir_lathe.trace.mirror`. This only
/// looks at IR that its caller passes in or that it reaches from there, so what
/// was erased without notice does no harm.
class Mirror {
public:
  using Part =
      llvm::PointerUnion<mlir::Operation *, mlir::Region *, mlir::Block *>;

  /// If `unaided`, it is told of no change, and only ever compares.
  Mirror(llvm::ArrayRef<mlir::Operation *> roots, Log &log, bool unaided);

  NodeId lookup(Part part) const { return nodes.lookup(part).id; }
  NodeId getLastId() const { return lastId; }

  /// Notes that `part` is not where its node is. `place` will mend that.
  void displace(Part part);
  /// Gives `part` a node in the right place, and so for all around it. Returns
  /// 0 if it is not below a root.
  NodeId place(Part part);
  /// Whether `op` has a node, and has left that node's block.
  bool hasStrayed(mlir::Operation *op) const;
  /// Brings the text of `part` up to date, if it has a node.
  void draw(Part part);
  /// The same, and follows a region that has been given another body.
  void drawWithRegions(mlir::Operation *op);
  /// `part` is about to be erased, or has the address of one that was.
  void drop(Part part);
  /// Looks at all of the IR. With `doubt`, an op may have the address of one
  /// that is gone. No checkpoint is valid after this.
  void compare(bool doubt);

  // A conversion leaves what it erases in the IR until the end, and may take
  // back what it has done.

  void retire(mlir::Operation *op);
  size_t checkpoint() {
    return (journal ? *journal : journal.emplace()).size();
  }
  /// Forgets what it has learnt since `checkpoint`, without looking at the IR.
  void rollBack(size_t checkpoint);

  LinePrinter printer;

private:
  struct Node {
    NodeId id = 0, parent = 0;
    /// The last comparison that met it.
    unsigned seen = 0;
    bool isRetired = false;
    /// Of all that its text is made from, and if `unaided` of its children.
    size_t hash = 0, children = 0;
    /// What tells an op from a later one at its address.
    mlir::StringAttr name = {};
    mlir::LocationAttr loc = {};
  };
  static constexpr NodeId kNowhere = ~0u;

  Node &edit(Part part);
  NodeId identify(Part part, NodeId parent);
  bool isSettled(Part part, NodeId parent) const {
    return nodes.lookup(part).parent == parent;
  }
  /// Logs the children of `part`. Below them, it looks into what is new, or
  /// with `deep` into everything.
  void list(Part part, bool deep);
  void forget(Part part);
  void forgetImpostors();

  llvm::SmallVector<mlir::Operation *, 1> roots;
  Log &log;
  const bool unaided;
  llvm::DenseMap<Part, Node> nodes;
  NodeId lastId = 0;
  unsigned numComparisons = 0;
  /// From the first checkpoint on, each node as it was before a change.
  std::optional<std::vector<std::pair<Part, Node>>> journal;
};

/// Has `run` write `Outcome::trace`.
void addTracer(Run &run);

} // namespace lathe

#endif // LATHE_ENGINE_TRACE_MIRROR_H
