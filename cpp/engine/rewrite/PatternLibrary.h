//===- PatternLibrary.h - The patterns of a run ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_PATTERNLIBRARY_H
#define LATHE_ENGINE_REWRITE_PATTERNLIBRARY_H

#include "engine/rules/UserPattern.h"
#include "engine/run/Events.h"

#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir {
class TypeConverter;
} // namespace mlir

namespace lathe {

/// Adds `pattern` to a set that is not ours, such as the one of the
/// `canonicalize` pass. If the set later reaches a library, the pattern is
/// still known as the user's.
void addUserPattern(mlir::RewritePatternSet &set, UserPattern pattern);

/// Marks `pattern` as the user's. `source` is the Python file and line.
void setSource(mlir::RewritePattern &pattern, llvm::StringRef source);

/// Adds what the `canonicalize` pass would.
void populateCanonicalizationPatterns(mlir::RewritePatternSet &set);

/// Patterns that report to the `Run` that uses them. Each has an index, in the
/// order of adding. Any number of runs may use a library, on any thread.
class PatternLibrary {
public:
  struct Entry {
    /// Whether it is one of MLIR's own patterns.
    bool isBuiltIn() const { return source.empty(); }

    std::string name;
    /// The Python file and line.
    std::string source;
    std::optional<mlir::OperationName> root;
    /// The pattern just before this one among those that share a matcher.
    std::optional<unsigned> previous = {};
    /// What converts the operands of a conversion pattern.
    const mlir::TypeConverter *converter = nullptr;
  };

  /// With `shareMatching`, the driver sees the user's patterns for one root and
  /// benefit as one pattern. A conversion cannot have that: it must be able to
  /// roll one back and try the next.
  PatternLibrary(mlir::MLIRContext *context, bool shareMatching);
  PatternLibrary(const PatternLibrary &) = delete;

  void add(UserPattern pattern);
  void add(mlir::RewritePatternSet &&set,
           const mlir::TypeConverter *converter = nullptr);

  /// Nothing can be added after the first call, which lets `addOwn` add
  /// patterns that the driver needs for itself.
  const mlir::FrozenRewritePatternSet &
  freeze(llvm::function_ref<void(mlir::RewritePatternSet &)> addOwn = nullptr);

  bool sharesMatching() const { return shareMatching; }
  mlir::MLIRContext *getContext() const { return patterns.getContext(); }
  llvm::ArrayRef<Entry> getEntries() const { return entries; }

  bool hasUserPatterns() const {
    return llvm::any_of(entries,
                        [](const Entry &entry) { return !entry.isBuiltIn(); });
  }

  /// A run counts only the tries of the first of the patterns that share a
  /// matcher. This derives the others.
  void completeCounts(llvm::MutableArrayRef<Counts> counts) const;

  class Group;

private:
  const bool shareMatching;
  std::vector<Entry> entries;
  mlir::RewritePatternSet patterns;
  std::optional<mlir::FrozenRewritePatternSet> frozen;
  /// By root and benefit, the groups that can still grow without changing the
  /// order in which patterns are tried.
  llvm::DenseMap<std::pair<const void *, unsigned>, Group *> openGroups;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_PATTERNLIBRARY_H
