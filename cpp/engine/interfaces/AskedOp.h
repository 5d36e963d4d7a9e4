//===- AskedOp.h - What the attached models are made of -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_INTERFACES_ASKEDOP_H
#define LATHE_ENGINE_INTERFACES_ASKEDOP_H

#include "engine/interfaces/Attachments.h"
#include "mlir/IR/OpDefinition.h"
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

  static Attachable row(llvm::StringRef name) {
    return {name, Interface::getInterfaceID(), [](mlir::OperationName op) {
              using Model = typename Interface::template Model<Self>;
              if (auto *earlier = op.getInterface<Interface>())
                *earlier = Model();
              else
                op.attachInterface<Model>();
            }};
  }

protected:
  const Origin &origin() {
    return attachedOrigin(this->getOperation(), Interface::getInterfaceID());
  }

  /// Gives a hook the op and `more`. The answer is None if the hook broke.
  Datum ask(llvm::StringRef hook, Datum::List more = {}) {
    mlir::Operation *op = this->getOperation();
    more.insert(more.begin(), {op});
    return origin().ask(hook, op, more).value_or(Datum());
  }

  /// The same for a hook that builds ops where `builder` stands.
  Datum build(llvm::StringRef hook, mlir::OpBuilder &builder,
              Datum::List more = {}) {
    mlir::Operation *op = this->getOperation();
    more.insert(more.begin(), {op});
    mlir::IRRewriter rewriter(builder);
    return origin().build(hook, op, rewriter, more).value_or(Datum());
  }
};

/// The parts of the table, each from a file of its own.
std::vector<Attachable> getTensorInterfaces();
std::vector<Attachable> getTransformInterfaces();

} // namespace lathe

#endif // LATHE_ENGINE_INTERFACES_ASKEDOP_H
