//===- Mirror.h - Describes the IR as a tree of lines ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TRACE_MIRROR_H
#define LATHE_ENGINE_TRACE_MIRROR_H

#include "engine/run/Run.h"

#include "mlir/IR/Operation.h"

#include <string>

namespace lathe {

/// No text in a trace is much longer than this, but for a pattern's reason.
constexpr size_t kMaxLineLength = 400;
std::string shorten(std::string text, size_t limit = kMaxLineLength);

/// The name of the closest symbol that is or holds `op`, and is no module.
mlir::StringAttr functionAround(mlir::Operation *op);

/// MLIR's printer takes time linear in the enclosing function, numbers values
/// anew each time, and calls custom printers that trust the IR to be valid.
/// This one does none of that: a value keeps its name for as long as it lives.
class LinePrinter {
public:
  std::string print(mlir::Operation *op);
  std::string print(mlir::Block *block);
  std::string print(mlir::ValueRange values);

  /// Each must be called before the address can be used again.
  void forget(mlir::Operation *op) { results.numbers.erase(op); }
  void forget(mlir::Block *block);

  /// Names the results of `op` now, so that names follow the order of creation.
  void name(mlir::Operation *op);

private:
  struct Numbering {
    unsigned operator[](const void *key) {
      auto [entry, isNew] = numbers.try_emplace(key, next);
      next += isNew;
      return entry->second;
    }
    llvm::DenseMap<const void *, unsigned> numbers;
    unsigned next = 0;
  };

  void print(llvm::raw_ostream &os, mlir::Value value);
  std::string printAttributes(mlir::Operation *op);
  template <typename TypeOrAttribute>
  llvm::StringRef spell(TypeOrAttribute element);
  mlir::DictionaryAttr defaultsOf(mlir::Operation *op);

  Numbering results, arguments, blocks;
  llvm::DenseMap<const void *, std::string> spellings;
  llvm::DenseMap<mlir::OperationName, mlir::DictionaryAttr> defaults;
};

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
