//===- AskedOp.h - What the attached models are made of -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_INTERFACES_ASKEDOP_H
#define LATHE_ENGINE_INTERFACES_ASKEDOP_H

#include "engine/dialect/OpTraits.h"
#include "engine/interfaces/Attachments.h"
#include "mlir/IR/PatternMatch.h"

namespace lathe {

/// A row of the table of interfaces that can be attached.
struct Attachable {
  llvm::StringRef name;
  mlir::TypeID id;
  void (*setModel)(mlir::OperationName);
};

const Origin &attachedOrigin(mlir::Operation *op, mlir::TypeID interface);

/// The base of the classes that MLIR's templates of models are given.
template <typename Self, typename Interface>
class AskedOp : public mlir::Op<Self, Interface::template Trait> {
public:
  using mlir::Op<Self, Interface::template Trait>::Op;

  static bool classof(mlir::Operation *) { return true; }

  static Attachable row() {
    return {nameOfInterface<Interface>(), Interface::getInterfaceID(),
            setModel};
  }

  static void setModel(mlir::OperationName op) {
    using Model = typename Interface::template Model<Self>;
    if (auto *earlier = op.getInterface<Interface>())
      *earlier = Model();
    else
      op.attachInterface<Model>();
  }

protected:
  const Origin &origin() {
    return attachedOrigin(this->getOperation(), Interface::getInterfaceID());
  }

  /// Gives a hook the op and `more`. The answer is None if the hook broke.
  template <typename... More>
  Datum ask(llvm::StringRef hook, const More &...more) {
    mlir::Operation *op = this->getOperation();
    return origin().ask(hook, op, {op, Datum(more)...});
  }

  /// The same for a hook that builds ops where `builder` stands.
  template <typename... More>
  Datum build(llvm::StringRef hook, mlir::OpBuilder &builder,
              const More &...more) {
    mlir::Operation *op = this->getOperation();
    mlir::IRRewriter rewriter(builder);
    return origin().build(hook, op, rewriter, {op, Datum(more)...});
  }
};

/// The parts of the table, each from a file of its own.
std::vector<Attachable> getTensorInterfaces();
std::vector<Attachable> getTransformInterfaces();

} // namespace lathe

#endif // LATHE_ENGINE_INTERFACES_ASKEDOP_H
