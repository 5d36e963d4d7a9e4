//===- Origin.h - The class behind a definition, and its hooks ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_ORIGIN_H
#define LATHE_ENGINE_DIALECT_ORIGIN_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

#include <string>
#include <variant>
#include <vector>

namespace mlir {
class RewritePatternSet;
class RewriterBase;
} // namespace mlir

namespace lathe {

/// What a hook is given or returns.
struct Datum {
  using List = std::vector<Datum>;
  /// A function that the hook may call until it returns.
  using Callback =
      llvm::function_ref<llvm::Expected<Datum>(llvm::ArrayRef<Datum>)>;
  using Content =
      std::variant<std::monostate, bool, int64_t, double, std::string,
                   mlir::Type, mlir::Attribute, mlir::Value, mlir::Operation *,
                   mlir::Region *, mlir::Block *, List, Callback>;

  template <typename Range>
  static Datum listOf(Range &&range) {
    List list;
    for (auto element : range)
      list.push_back({element});
    return {std::move(list)};
  }

  bool isNone() const { return content.index() == 0; }

  /// Returns the content if it is a `T`, or else an empty `T`.
  template <typename T>
  T as() const {
    const T *held = std::get_if<T>(&content);
    return held ? *held : T();
  }

  /// Empty unless this is a list.
  llvm::ArrayRef<Datum> items() const {
    const List *list = std::get_if<List>(&content);
    return list ? llvm::ArrayRef(*list) : llvm::ArrayRef<Datum>();
  }

  template <typename T>
  llvm::SmallVector<T> asListOf() const {
    llvm::SmallVector<T> list;
    for (const Datum &item : items())
      list.push_back(item.as<T>());
    return list;
  }

  Content content;
};

/// What a verifier found wrong, or an empty string.
using Verdict = mlir::FailureOr<std::string>;

/// The class that a dialect, an op, a type or an attribute was made from. Its
/// hooks have names, and the Python side has checked the shape of what each
/// returns. A failure means that the hook broke, which has been reported.
class Origin {
public:
  /// Where a hook's slip is reported. If that is an op, the hook cannot change
  /// the IR around it.
  struct Site {
    Site(mlir::Location loc) : loc(loc) {}
    Site(mlir::Operation *op) : loc(op->getLoc()), op(op) {}

    mlir::Location loc;
    mlir::Operation *op = nullptr;
  };

  virtual ~Origin() = default;

  bool has(llvm::StringRef hook) const { return hookNames.contains(hook); }

  /// `accept` gets the answer while the IR that the hook built is alive. An
  /// error from it counts as the hook's.
  virtual mlir::LogicalResult
  call(llvm::StringRef hook, Site site, llvm::ArrayRef<Datum> arguments,
       llvm::function_ref<llvm::Error(const Datum &)> accept) const = 0;

  /// Asks a hook that may change the IR around the op of `site`. It gets a
  /// rewriter before its arguments, and its ops go where `builder` stands.
  virtual mlir::FailureOr<Datum>
  build(llvm::StringRef hook, Site site, mlir::RewriterBase &builder,
        llvm::ArrayRef<Datum> arguments) const = 0;

  /// Adds the patterns that a hook returns.
  virtual void addPatterns(llvm::StringRef hook, mlir::Location loc,
                           llvm::ArrayRef<Datum> arguments,
                           mlir::RewritePatternSet &patterns) const = 0;

  mlir::FailureOr<Datum> ask(llvm::StringRef hook, Site site,
                             llvm::ArrayRef<Datum> arguments) const;

  /// True without the hook, and false if it broke.
  bool allows(llvm::StringRef hook, Site site,
              llvm::ArrayRef<Datum> arguments) const;

  /// Gives `op` and `more` to a verifier, and emits what it finds wrong.
  mlir::LogicalResult verify(llvm::StringRef hook, mlir::Operation *op,
                             llvm::ArrayRef<Datum> more = {}) const;

  /// Printing IR verifies it, so a hook that prints would otherwise call
  /// itself.
  static inline thread_local bool isVerifying = false;

protected:
  llvm::StringSet<> hookNames;
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_ORIGIN_H
