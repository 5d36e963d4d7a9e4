//===- Walk.cpp - The policy of the walk driver ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// While a pattern runs, the walk holds iterators to the next op, to the ops
// around the root, and to the start of their later regions. It crashes if one
// of those is erased or moved.

#include "engine/actions/ActionScope.h"
#include "engine/rewrite/GuardedRewriter.h"
#include "engine/rewrite/PatternDriver.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"

#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <csetjmp>

using namespace mlir;
using namespace lathe;

namespace {
/// Refuses the user's patterns such changes.
class WalkGuard final : public GuardedRewriter {
public:
  WalkGuard(RewriterBase &rewriter, Operation *root, HandleListener &handles)
      : GuardedRewriter(rewriter, root, handles),
        afterRoot(root->getNextNode()), aroundRoot(root->getParentOp()) {}

private:
  bool isOwn(Operation *op) const {
    return isNew(op) || (root && root->isAncestor(op));
  }
  static Error refuse(const Twine &what) {
    return misuse("walk_and_apply_patterns cannot bear " + what +
                  "; use apply_patterns_greedily for this pattern");
  }

  Error checkBlocksChangeable(Operation *parent) const override {
    if (!isOwn(parent))
      return refuse("a change to the blocks of " + describe(parent) +
                    ", which is outside the matched op");
    return GuardedRewriter::checkBlocksChangeable(parent);
  }

  using GuardedRewriter::checkRemovable;
  Error checkRemovable(Operation *op) const override {
    if (Error error = GuardedRewriter::checkRemovable(op))
      return error;
    Operation *parent = op->getParentOp();
    bool startsSibling = !op->getPrevNode() && parent->isAncestor(aroundRoot) &&
                         parent->getNumRegions() > 1;
    // The walk also reads terminators.
    if (!isOwn(op) && (op == afterRoot || op->isAncestor(aroundRoot) ||
                       startsSibling || op->hasTrait<OpTrait::IsTerminator>()))
      return refuse("erasing or moving " + describe(op) +
                    ", which the walk has yet to finish with");
    return Error::success();
  }

  Operation *afterRoot, *aroundRoot;
};

/// MLIR's own patterns cannot be refused anything, so this notices afterwards
/// that one has made such a change.
class IteratorWatcher final : public Observer {
public:
  /// A pattern is about to be offered `root`, in a walk of `top`.
  void watch(Operation *root, Operation *top) {
    ops.clear();
    blocks.clear();
    if (Operation *next = root->getNextNode())
      ops.emplace_back(next, next->getBlock());
    for (Operation *op = root;;) {
      Region *region = op->getParentRegion();
      blocks.emplace_back(op->getBlock(), region);
      if ((op = op->getParentOp()) == top)
        return;
      ops.emplace_back(op, op->getBlock());
      for (Region &later :
           op->getRegions().drop_front(region->getRegionNumber() + 1)) {
        if (later.empty())
          continue;
        blocks.emplace_back(&later.front(), &later);
        if (!later.front().empty())
          ops.emplace_back(&later.front().front(), &later.front());
      }
    }
  }

  bool areIteratorsValid() const {
    return !erased && llvm::all_of(ops, [](auto op) {
      return op.first->getBlock() == op.second;
    }) && llvm::all_of(blocks, [](auto block) {
      return block.first->getParent() == block.second;
    });
  }

  /// Ops that have been offered to the patterns, or that those have made.
  llvm::DenseSet<Operation *> done;
  /// Ops that wait for their turn, once the walk has been cut short.
  Touched<Operation> rest;

private:
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    if (!previous.isSet())
      done.insert(op);
  }
  void notifyOperationErased(Operation *op) override {
    erased |= llvm::is_contained(llvm::make_first_range(ops), op);
    rest.erase(op);
  }
  void notifyBlockErased(Block *block) override {
    erased |= llvm::is_contained(llvm::make_first_range(blocks), block);
  }

  SmallVector<std::pair<Operation *, Block *>> ops;
  SmallVector<std::pair<Block *, Region *>> blocks;
  bool erased = false;
};

class WalkDriver final : public PatternDriver {
public:
  WalkDriver(Operation *top, const Job &job) : PatternDriver(job), top(top) {
    if (llvm::any_of(job.patterns.getEntries(),
                     [](const auto &entry) { return entry.isBuiltIn(); }))
      watcher = &run.observe<IteratorWatcher>();
  }

private:
  void drive() override {
    if (!walk() && !run.hasStopped())
      finishCutWalk();
    noteUnvisitedRoot(top);
  }
  /// The walk is left after this, so no other pattern is tried.
  LogicalResult bailOut(PatternRewriter &) override { return success(); }
  Operation *getPinnedOp() const override { return top; }

  std::unique_ptr<GuardedRewriter> makeGuard(PatternRewriter &rewriter,
                                             Operation *root,
                                             HandleListener &handles) override {
    if (!top->isProperAncestor(root))
      return std::make_unique<GuardedRewriter>(rewriter, root, handles);
    return std::make_unique<WalkGuard>(rewriter, root, handles);
  }

  bool walk();
  void finishCutWalk();

  Operation *top;
  IteratorWatcher *watcher = nullptr;
};
} // namespace

static Operation *rootOfAttempt(const tracing::Action &action) {
  return action.getTag() == ApplyPatternAction::tag
             ? cast<Operation *>(action.getContextIRUnits().front())
             : nullptr;
}

/// Returns false if the walk had to be cut short. It has no way out, but all of
/// it is one action, and between that and the action of an attempt there is no
/// frame that owns anything.
bool WalkDriver::walk() {
  std::jmp_buf wayOut;
  bool whole = true;
  ActionScope scope;
  scope.install(top->getContext(), [&](ActionScope::Work work,
                                       const tracing::Action &action) {
    Operation *root = rootOfAttempt(action);
    if (action.getTag() == "walk-and-apply-patterns") {
      if (setjmp(wayOut))
        whole = false;
      else
        scope.doUnannounced();
      return;
    }
    if (!root)
      return work();
    if (watcher) {
      watcher->watch(root, top);
      watcher->done.insert(root);
    }
    scope.hideDuring(work);
    if (run.hasStopped() || (watcher && !watcher->areIteratorsValid()))
      std::longjmp(wayOut, 1);
  });
  walkAndApplyPatterns(top, job.patterns.freeze(), &run);
  return whole;
}

/// Where MLIR's walk would have crashed, the ops that it has not reached get
/// their turn in its order.
void WalkDriver::finishCutWalk() {
  {
    ActionScope scope;
    scope.install(top->getContext(),
                  [&](ActionScope::Work work, const tracing::Action &action) {
                    Operation *root = rootOfAttempt(action);
                    if (!root)
                      work();
                    else if (!watcher->done.contains(root))
                      watcher->rest.insert(root);
                  });
    walkAndApplyPatterns(top, job.patterns.freeze());
  }
  PatternApplicator applicator(job.patterns.freeze());
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(top->getContext());
  rewriter.setListener(&run);
  for (Operation *op : watcher->rest.get())
    (void)applicator.matchAndRewrite(op, rewriter);
}

llvm::Error lathe::walkAndApply(Operation *op, const Job &job) {
  return WalkDriver(op, job).execute(isolatedScopeOf(op), /*allowance=*/0);
}
