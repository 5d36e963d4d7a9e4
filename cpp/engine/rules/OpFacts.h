//===- OpFacts.h - What holds for every op of a name ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_OPFACTS_H
#define LATHE_ENGINE_RULES_OPFACTS_H

#include "mlir/IR/OperationSupport.h"

#include <vector>

namespace lathe {

/// What it takes to tell that a tree can never match, or never be built.
struct OpFacts {
  explicit OpFacts(mlir::OperationName name);

  /// Returns "integers" or "floats", if its operands and its result can only be
  /// that.
  std::optional<std::string> findDomain();

  /// For an op with an implicit body that needs no attribute: whether there is
  /// one for that many operands.
  bool hasBodyFor(unsigned numOperands);

  /// Returns why it cannot have `value` as its attribute `key`, if so.
  std::optional<std::string> checkAttribute(llvm::StringRef key,
                                            mlir::Attribute value);

  mlir::OperationName name;

  /// The least and the most.
  using Count = std::pair<unsigned, std::optional<unsigned>>;
  Count operands, results, regions, successors;

  bool isRegistered;
  bool infersTypes, hasImplicitBody;
  /// How many segments its operands or results have, if an attribute holds
  /// their sizes.
  unsigned numOperandSegments, numResultSegments;
  std::vector<std::string> attributes;
  /// Only known for an op that is defined in Python.
  std::optional<std::vector<std::string>> requiredAttributes;
};

} // namespace lathe

#endif // LATHE_ENGINE_RULES_OPFACTS_H
