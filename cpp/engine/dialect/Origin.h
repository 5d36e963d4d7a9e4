//===- Origin.h - The class behind a definition, and its hooks ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_ORIGIN_H
#define LATHE_ENGINE_DIALECT_ORIGIN_H

#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/StringSet.h"

#include <string>
#include <variant>
#include <vector>

namespace mlir {
class RewritePatternSet;
class RewriterBase;
} // namespace mlir

namespace lathe {

/// What Python is given or returns.
struct Datum {
  using List = std::vector<Datum>;
  using Content =
      std::variant<std::monostate, bool, int64_t, double, std::string,
                   mlir::Type, mlir::Attribute, mlir::Value, mlir::Operation *,
                   mlir::Region *, mlir::Block *, mlir::TypeID, List>;

  Datum() = default;

  /// A range becomes a list.
  template <typename T>
  Datum(const T &thing) {
    if constexpr (std::is_constructible_v<Content, T>)
      content = thing;
    else
      content.emplace<List>(thing.begin(), thing.end());
  }

  template <typename... Ts>
  Datum(const llvm::PointerUnion<Ts...> &either) {
    ((llvm::isa<Ts>(either) ? void(content = llvm::cast<Ts>(either)) : void()),
     ...);
  }

  /// An offset or a size becomes a number or a value.
  Datum(const mlir::OpFoldResult &index);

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
  const Datum &operator[](size_t index) const { return items()[index]; }

  template <typename T>
  llvm::SmallVector<T, 2> asListOf() const {
    return llvm::map_to_vector<2>(items(), std::mem_fn(&Datum::as<T>));
  }

  Content content;
};

/// The class that a dialect, an op, a type or an attribute was made from. Its
/// hooks have names, and the Python side has checked what each returns. The
/// answer is None without the hook, or if it broke, which has been reported.
class Origin {
public:
  /// Where a hook's slip is reported. If that is an op, the hook cannot change
  /// the IR around it.
  struct Site {
    Site(mlir::Location loc) : loc(loc) {}
    Site(mlir::MLIRContext *context) : loc(mlir::UnknownLoc::get(context)) {}
    Site(mlir::Operation *op) : loc(op->getLoc()), op(op) {}

    mlir::Location loc;
    mlir::Operation *op = nullptr;
  };

  /// A last argument, which the hook may call until it returns.
  using Callback = llvm::function_ref<Datum(const Datum &arguments)>;

  virtual ~Origin() = default;

  bool has(llvm::StringRef hook) const { return hookNames.contains(hook); }

  virtual Datum ask(llvm::StringRef hook, Site site,
                    llvm::ArrayRef<Datum> arguments,
                    Callback callback = {}) const = 0;

  /// Inserts a copy of the op that a hook gives to its callback, if it does.
  mlir::Operation *make(llvm::StringRef hook, mlir::OpBuilder &builder,
                        mlir::Location loc,
                        llvm::ArrayRef<Datum> arguments) const;

  /// Asks a hook that may change the IR around the op of `site`. It gets a
  /// rewriter before its arguments, and its ops go where `builder` stands.
  virtual Datum build(llvm::StringRef hook, Site site,
                      mlir::RewriterBase &builder,
                      llvm::ArrayRef<Datum> arguments) const = 0;

  /// Adds the patterns that a hook returns.
  virtual void addPatterns(llvm::StringRef hook, mlir::Location loc,
                           llvm::ArrayRef<Datum> arguments,
                           mlir::RewritePatternSet &patterns) const = 0;

  /// True without the hook, and false if it broke.
  bool allows(llvm::StringRef hook, Site site,
              llvm::ArrayRef<Datum> arguments) const {
    return !has(hook) || ask(hook, site, arguments).as<bool>();
  }

  /// A verifier of `op` returns what is wrong, or an empty string.
  mlir::LogicalResult verify(llvm::StringRef hook, mlir::Operation *op,
                             llvm::ArrayRef<Datum> arguments,
                             Callback callback = {}) const;

  /// Printing IR verifies it, so a hook that prints would otherwise call
  /// itself.
  static inline thread_local bool isVerifying = false;

protected:
  llvm::StringSet<> hookNames;
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_ORIGIN_H
