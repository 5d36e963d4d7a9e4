//===- Interfaces.cpp - Attached interfaces and transform scripts ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"
#include "bindings/patches/Frame.h"
#include "bindings/support/Callback.h"
#include "engine/analysis/Changes.h"
#include "engine/interfaces/Attachments.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace lathe;

static void attachModel(nb::handle handle, const std::string &opName,
                        const std::string &interface, nb::handle model) {
  auto *context = fromPython<MLIRContext *>(handle);
  auto name = orThrow(lookupOpName(opName, context)).getRegisteredInfo();
  if (!name)
    throw UsageError("'" + opName + "' is not registered: load its dialect");
  orThrow(attachInterface(*name, interface, makeOrigin(model)));
}

static std::vector<unsigned> destinationNumbers(nb::handle op) {
  std::vector<unsigned> numbers;
  ExceptionTrap trap;
  if (auto style =
          dyn_cast<DestinationStyleOpInterface>(fromPython<Operation *>(op)))
    for (OpOperand &init : style.getDpsInitsMutable())
      numbers.push_back(init.getOperandNumber());
  trap.rethrow();
  return numbers;
}

static nb::object moveIntoLoops(nb::handle consumer, nb::handle loops) {
  UnheardChanges unheard(/*possible=*/true);
  ExceptionTrap trap;
  auto made = fuseConsumer(fromPython<Operation *>(consumer),
                           fromPythonList<Operation *>(loops));
  nb::object answer = made ? nb::object(toPythonList(*made))
                           : nb::cast(llvm::toString(made.takeError()));
  trap.rethrow();
  return answer;
}

static bool runTransform(nb::handle payload, nb::handle entry) {
  auto *root = fromPython<Operation *>(payload);
  ForeignDriver driver(root, "a schedule");
  ExceptionTrap trap;
  LogicalResult outcome = applyTransform(root, fromPython<Operation *>(entry));
  trap.rethrow();
  return succeeded(outcome);
}

void lathe::bindInterfaces(nb::module_ &m) {
  m.def("attach_interface", attachModel);
  m.def("has_interface", [](nb::handle op, const std::string &interface) {
    return hasInterface(fromPython<Operation *>(op)->getName(), interface);
  });
  m.def("destination_numbers", destinationNumbers);
  m.def("fuse_consumer", moveIntoLoops);
  m.def("apply_transform", runTransform);
  m.def("announce_transforms", [](nb::handle context) {
    announceTransforms(fromPython<MLIRContext *>(context));
  });
  m.def("transform_library", [](nb::handle context) {
    return toPython(getTransformLibrary(fromPython<MLIRContext *>(context)));
  });
}
