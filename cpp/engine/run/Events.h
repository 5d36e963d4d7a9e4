//===- Events.h - What a run saw ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_EVENTS_H
#define LATHE_ENGINE_RUN_EVENTS_H

// C++ only records. The package `mlir_lathe.events` has a class for each type
// of event, which says what its fields mean, and Python alone reads them.

#include "mlir/IR/Operation.h"
#include "llvm/Support/Endian.h"

#include <string>
#include <vector>

namespace lathe {

/// What remains to say about an op once it may be gone.
struct OpSketch {
  explicit OpSketch(mlir::Operation *op)
      : name(op->getName()), loc(op->getLoc()) {}

  mlir::OperationName name;
  mlir::Location loc;
};

enum class StepKind : uint8_t {
  Pattern,
  Fold,
  /// The driver erased ops or blocks.
  DeadCode,
  /// The driver replaced a constant by an equal one.
  Constants,
};

inline const char *nameOf(StepKind kind) {
  static const char *const names[] = {"pattern", "fold", "dead-code",
                                      "constants"};
  return names[static_cast<int>(kind)];
}

/// One change to the IR, and who made it.
struct Step {
  StepKind kind;
  /// Whether the pattern is the user's, as opposed to one of MLIR's own.
  bool byUser;
  /// The index in the `PatternLibrary`, for `StepKind::Pattern`.
  unsigned pattern;
  /// Steps are numbered from 0 within a run.
  uint64_t index;
  OpSketch root;
};

/// Stands for the pattern that has this index in the `PatternLibrary`.
enum class PatternIndex : unsigned {};

/// Events in the order of their recording, in a flat list: most are never read,
/// and so cost little more than a copy of their fields. They outlive the IR
/// that they describe, whose addresses only serve as names.
class Log {
public:
  /// The fields of an event, a tuple or a record come before its own tag.
  enum class Tag : char {
    None,
    Bool,
    Number,
    /// So many characters follow.
    Text,
    Literal,
    Name,
    Loc,
    Pattern,
    Tuple,
    Record,
    Event,
  };

  /// `type` names the Python class.
  template <typename... Fields>
  void add(const char *type, const Fields &...fields) {
    (push(fields), ...);
    put(Tag::Event, type);
  }
  void append(const Log &other) { items.append(other.items); }
  void clear() { items.clear(); }
  /// Forgets what it had when its size was `oldSize`.
  void dropFront(size_t oldSize) {
    items.erase(items.begin(), items.begin() + oldSize);
  }
  size_t size() const { return items.size(); }
  void reserve(size_t size) { items.reserve(size); }

  /// Returns the tag and the word at `offset`, and moves that past them.
  std::pair<Tag, uint64_t> read(size_t &offset) const {
    Item item = items[offset++];
    return {item.tag, item.word};
  }
  llvm::StringRef readText(size_t &offset, size_t length) const {
    const Item *first = items.data() + offset;
    offset += llvm::divideCeil(length, sizeof(Item));
    return {reinterpret_cast<const char *>(first), length};
  }

private:
  struct Item {
    Item(Tag tag = Tag::None, uint64_t word = 0) : tag(tag), word(word) {}

    Tag tag;
    llvm::support::unaligned_uint64_t word;
  };

  void put(Tag tag, uint64_t word) { items.emplace_back(tag, word); }
  void put(Tag tag, const void *pointer) {
    put(tag, reinterpret_cast<uint64_t>(pointer));
  }

  void push(bool value) { put(Tag::Bool, value); }
  void push(unsigned value) { put(Tag::Number, value); }
  void push(uint64_t value) { put(Tag::Number, value); }
  void push(const void *address) { put(Tag::Number, address); }
  void push(mlir::Value value) { push(value.getAsOpaquePointer()); }
  void push(const char *literal) { put(Tag::Literal, literal); }
  void push(const std::string &text) {
    put(Tag::Text, text.size());
    size_t start = size();
    items.resize(start + llvm::divideCeil(text.size(), sizeof(Item)));
    text.copy(reinterpret_cast<char *>(items.data() + start), text.size());
  }
  void push(mlir::StringAttr name) {
    put(name ? Tag::Name : Tag::None, name.getAsOpaquePointer());
  }
  void push(mlir::OperationName name) { push(name.getIdentifier()); }
  void push(mlir::Location loc) { put(Tag::Loc, loc.getAsOpaquePointer()); }
  void push(PatternIndex pattern) { put(Tag::Pattern, uint64_t(pattern)); }
  void push(const OpSketch &op) { pushRecord("Op", op.name, op.loc); }
  void push(const Step &step) {
    std::optional<PatternIndex> pattern;
    if (step.kind == StepKind::Pattern)
      pattern = PatternIndex(step.pattern);
    pushRecord("Step", nameOf(step.kind), pattern, step.index, step.root);
  }
  template <typename T>
  void push(const std::optional<T> &value) {
    value ? push(*value) : put(Tag::None, nullptr);
  }
  template <typename Range>
  auto push(const Range &range) -> decltype(void(range.begin())) {
    for (const auto &element : range)
      push(element);
    put(Tag::Tuple, llvm::range_size(range));
  }
  template <typename... Fields>
  void pushRecord(const char *type, const Fields &...fields) {
    (push(fields), ...);
    put(Tag::Tuple, sizeof...(fields));
    put(Tag::Record, type);
  }

  llvm::SmallVector<Item, 0> items;
};

struct Counts {
  uint64_t tried = 0;
  uint64_t applied = 0;
};

/// Why a run stopped. If there are several reasons, the last of these counts.
enum class StopReason : uint8_t {
  /// The driver ran out of work.
  Finished,
  /// It did, but under full checks a change was not reported to it.
  UnreportedChange,
  /// It reached one of these limits of its config.
  MaxIterations,
  MaxNumRewrites,
  /// It made far more rewrites than its input has ops.
  RewriteBound,
  /// MLIR's own code went round in a circle.
  EndlessLoop,
  /// An analysis has its answer, and must not commit.
  Analyzed,
  NotLegalized,
  InvalidIR,
  /// The call was wrong.
  Refused,
  /// A callback raised, or Ctrl-C did.
  Raised,
};

struct Outcome {
  bool changed = false;
  StopReason stopReason = StopReason::Finished;
  int64_t iterations = 0;
  /// The number that it reached, if a limit stopped it.
  int64_t limit = 0;
  /// By index in the `PatternLibrary`.
  std::vector<Counts> counts;
  /// What the user may have to be told. A clean run has none.
  Log events;
  /// What the last steps did, which is read to explain a fault or a loop.
  Log changes;
  /// Empty unless the run is traced.
  Log trace;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_EVENTS_H
