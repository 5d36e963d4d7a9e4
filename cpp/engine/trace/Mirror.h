//===- Mirror.h - A copy of the IR as a tree of lines ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TRACE_MIRROR_H
#define LATHE_ENGINE_TRACE_MIRROR_H

#include "engine/trace/LinePrinter.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <vector>

namespace lathe {

/// No two nodes ever have one id. 0 stands for no node, and for the roots'
/// parent.
using NodeId = uint32_t;

/// One change to the tree. docs/traces.md describes each kind.
struct Edit {
  enum Kind : uint8_t { Insert, Move, Update, Erase, Replace } kind;
  NodeId node, parent = 0, before = 0;
  std::string text = {};
  /// Set where an op is inserted for the first time.
  mlir::LocationAttr loc = {};
};

/// Has a node for each op, region and block, and logs the edits that keep the
/// nodes in line with the IR. It only looks at IR that its caller passes in or
/// that it reaches from there, so what was erased without notice does no harm.
class Mirror {
public:
  using Part =
      llvm::PointerUnion<mlir::Operation *, mlir::Region *, mlir::Block *>;

  /// What a record costs besides its text.
  static constexpr size_t kOverhead = 32;

  /// Copies `roots`. Returns false, and is of no further use, if that takes
  /// more than `budget`.
  bool start(llvm::ArrayRef<mlir::Operation *> roots, size_t budget);

  NodeId lookup(Part part) const { return ids.lookup(part); }

  /// Notes that `part` is not where its node is. `place` will mend that.
  void displace(Part part) { displaced.insert(part); }
  /// Gives `part` a node in the right place, and so for all around it. Returns
  /// 0 if it is not below a root.
  NodeId place(Part part);
  /// Brings the text of `part` up to date, if it has a node.
  void refresh(Part part);
  /// The same, and follows a region that has been given another body.
  void refreshWithRegions(mlir::Operation *op);
  void noteReplacement(mlir::Operation *op, mlir::ValueRange values);
  /// `part` is about to be erased.
  void forget(Part part);
  /// Compares all of the IR with the tree.
  void resynchronize();
  /// The same, for a caller that is told of no change at all. An op may then
  /// have the address of one that is gone.
  void resynchronizeUnaided();

  // Folders move ops without notice, also out of what is then erased.

  /// Places the ops that have left `part`.
  void rescueFrom(Part part);
  /// Places the ops that have left anything that is lost.
  void rescueFromLost();

  // A conversion leaves what it erases in the IR until the end, and may take
  // back what it has done.

  /// Like `forget`, for an op that stays where it is.
  void hide(mlir::Operation *op);
  /// Stops hiding. No checkpoint is valid after this.
  void commit();
  size_t checkpoint();
  /// Takes back the edits since `checkpoint`, without looking at the IR.
  void rollBack(size_t checkpoint);

  /// Erases the nodes that are left over, and returns the edits since the last
  /// call.
  std::vector<Edit> takeEdits();

  LinePrinter printer;

private:
  struct Node {
    Part part;
    NodeId parent = 0, previous = 0, next = 0, first = 0, last = 0;
    /// Whether to erase the node, unless its part turns up somewhere else.
    bool lost = false;
    std::string text = {};
    /// What tells an op from a later one at its address.
    std::optional<mlir::OperationName> name = {};
    mlir::LocationAttr loc = {};
    /// Of all that `text` is made from. Only kept if `unaided`.
    size_t hash = 0;
  };
  using Strays = llvm::SmallPtrSet<mlir::Operation *, 4>;

  void collectStrays(NodeId id, Strays &strays) const;
  void placeStrays(Strays &strays, mlir::Operation *near);
  std::string print(Part part);
  bool isSettled(Part part, NodeId parent) const;
  void put(Part part, NodeId parent, NodeId before, bool deep);
  void reconcile(Part part, NodeId id, bool deep);
  void link(NodeId id, NodeId parent, NodeId before);
  void unlink(NodeId id);
  void lose(NodeId id);
  void journalize(Edit::Kind undo, NodeId id);
  void erase(NodeId id);

  llvm::SmallVector<mlir::Operation *, 1> roots;
  std::vector<Node> nodes = {Node()};
  llvm::DenseMap<Part, NodeId> ids;
  llvm::DenseSet<Part> displaced;
  std::vector<NodeId> lost;
  std::vector<Edit> edits;
  /// For each node, the one of `edits` that gave it its text.
  llvm::DenseMap<NodeId, size_t> written;
  llvm::DenseSet<Part> hidden;
  /// From the first checkpoint on, the opposite of each edit.
  std::optional<std::vector<Edit>> journal;
  bool unaided = false;
  /// How much more `start` may copy.
  int64_t room = INT64_MAX;
};

} // namespace lathe

#endif // LATHE_ENGINE_TRACE_MIRROR_H
