//===- UserPattern.cpp - A pattern or a rule of the user's ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/UserPattern.h"

#include "engine/run/Run.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;
using Variant = UserPattern::Variant;

UserPattern::Body UserPattern::replacing(std::string name,
                                         Replacement replacement) {
  return [name = std::move(name), replacement = std::move(replacement)](
             const Bindings &bindings,
             PatternRewriter &rewriter) -> LogicalResult {
    Operation *root = bindings.root;
    Run *run = replacement.isRehearsal ? nullptr : Run::current();
    if (isTopLevel(root) || (run && root->getNumRegions() &&
                             llvm::is_contained(run->getPinnedOps(), root))) {
      StringRef reason = "the top-level op may only change in place";
      if (replacement.isRehearsal)
        return rewriter.notifyMatchFailure(root, reason);
      std::string message = "rule '" + name + "' cannot apply: " + reason.str();
      if (!run)
        return emitError(root->getLoc(), message);
      run->refuse(misuse(message));
      return failure();
    }
    if (run && run->getRoots().front()->getContext() == root->getContext())
      return replacement.apply(bindings, rewriter, run->getVerifier());
    Verifier verifier(root->getContext());
    return replacement.apply(bindings, rewriter, verifier);
  };
}

static bool holds(const Expression &condition, const Bindings &bindings) {
  return toCondition(condition.evaluate(bindings)).value_or(false);
}

bool Variant::bind(Operation *op, SmallVectorImpl<const void *> &bound) const {
  for (const Term &variable : variables) {
    // An earlier pattern may have changed the op and then declined.
    std::optional<uint64_t> value = variable.read(op);
    if (!value)
      return false;
    bound.push_back(reinterpret_cast<const void *>(*value));
  }
  return llvm::all_of(conditions, [&](const Expression &condition) {
    return holds(condition, {op, bound});
  });
}

namespace {
/// How far a variant that does not match gets.
struct Miss {
  Miss(const Variant &variant, Operation *op) : variant(&variant), op(op) {
    while (passed < variant.tests.size() && variant.tests[passed].passes(op))
      ++passed;
    if (passed < variant.tests.size())
      return;
    variant.bind(op, bound);
    while (held < variant.conditions.size() &&
           holds(variant.conditions[held], {op, bound}))
      ++held;
  }

  auto getProgress() const {
    return std::tuple(passed == variant->tests.size(), held, passed);
  }

  std::string explain() const {
    if (passed == variant->tests.size()) {
      const Expression &condition = variant->conditions[held];
      return "its condition fails: " +
             condition.explain(condition.evaluate({op, bound}), {op, bound});
    }
    const Test &test = variant->tests[passed];
    std::string complaint = test.complaint;
    if (size_t gap = complaint.find("{}"); gap != std::string::npos)
      complaint.replace(gap, 2, test.term.describe(op));
    return "its tree does not match: " + complaint;
  }

  const Variant *variant;
  Operation *op;
  size_t passed = 0, held = 0;
  SmallVector<const void *, 8> bound;
};
} // namespace

LogicalResult UserPattern::applyOrExplain(Operation *op,
                                          PatternRewriter &rewriter,
                                          Call call) const {
  bool reachedBody = false;
  for (const Variant &variant : variants) {
    SmallVector<const void *, 8> bound;
    if (!llvm::all_of(variant.tests,
                      [&](const Test &test) { return test.passes(op); }) ||
        !variant.bind(op, bound))
      continue;
    if (succeeded(call(variant.body, {op, bound})))
      return success();
    // A run that has stopped may have lost the op.
    if (Run *run = Run::current(); run && run->hasStopped())
      return failure();
    reachedBody = true;
  }
  if (reachedBody)
    return failure();
  return rewriter.notifyMatchFailure(op, [&](Diagnostic &diagnostic) {
    Miss nearest(variants.front(), op);
    for (const Variant &variant : llvm::drop_begin(variants))
      if (Miss miss(variant, op); miss.getProgress() > nearest.getProgress())
        nearest = miss;
    diagnostic << nearest.explain();
  });
}

std::optional<std::string> UserPattern::rehearse(Operation *op) const {
  struct Listener : RewriterBase::Listener {
    void notifyMatchFailure(Location loc,
                            function_ref<void(Diagnostic &)> say) override {
      Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
      say(diagnostic);
      reason = diagnostic.str();
    }
    std::string reason;
  } listener;
  PatternRewriter rewriter(op->getContext());
  rewriter.setListener(&listener);
  auto call = [&](const Body &body, const Bindings &bindings) {
    return body(bindings, rewriter);
  };
  if (succeeded(applyOrExplain(op, rewriter, call)))
    return std::nullopt;
  return listener.reason;
}
