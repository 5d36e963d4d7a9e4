//===- Tracer.cpp - Shows a mirror the steps of a run ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Ancestry.h"
#include "engine/trace/Mirror.h"

using namespace mlir;
using namespace lathe;

namespace {
class Tracer final : public Observer {
public:
  explicit Tracer(Run &run) : run(run), log(run.getOutcome().trace) {}

private:
  llvm::Error admit() override {
    for (Operation *root : run.getRoots())
      if (llvm::Error error = checkDepth(root))
        return error;
    mirror.emplace(run.getRoots(), log, /*unaided=*/false);
    room = log.size() + kMaxStepBytes;
    return llvm::Error::success();
  }
  bool wantsAttempts() const override { return true; }

  void beginAttempt(Operation *root) override {
    // The greedy driver begins an iteration by hoisting constants.
    if (std::exchange(newIteration, false) && !converts())
      compare();
    attempts.push_back({mirror ? mirror->lookup(root) : 0, OpSketch(root)});
  }

  void notifyMatchFailure(Location loc,
                          function_ref<void(Diagnostic &)> reason) override {
    if (attempts.empty())
      return;
    Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
    reason(diagnostic);
    attempts.back().reason = diagnostic.str();
  }

  void endAttempt(unsigned pattern, bool byUser, bool applied) override {
    auto [node, root, reason] = attempts.pop_back_val();
    if (applied || run.hasStopped() || (!byUser && reason.empty()))
      return;
    if (!mirror || declineBytes > kMaxDeclineBytes) {
      ++declinesCut;
      return;
    }
    size_t before = log.size();
    log.add("Declined", PatternIndex(pattern), root, node, reason);
    declineBytes += log.size() - before;
  }

  void beginStep(const Step &step, Operation *root) override {
    if (!mirror)
      return;
    stepRoot = mirror->lookup(root);
    lastOld = mirror->getLastId();
    inPattern = step.kind == StepKind::Pattern;
    if (converts())
      standing.emplace_back(step.index, mirror->checkpoint());
  }

  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    if (!mirror)
      return;
    if (!previous.isSet() && mirror->lookup(op) <= lastOld)
      mirror->drop(op);
    mirror->printer.name(op);
    mirror->displace(op);
    if (converts() && previous.isSet())
      vacated.insert(previous.getBlock());
    // What is in a new op is found from there. It must not be remembered, since
    // `Region::takeBody` destroys a body without notice.
    Block *block = op->getBlock();
    if (block && (mirror->lookup(block) ||
                  (block->getParent() && mirror->lookup(block->getParent()))))
      inserted.insert(op);
    else
      inserted.erase(op);
    // By the end of a step of the driver, the next one has changed the IR.
    if (!inPattern)
      placeInserted();
  }

  void notifyOperationModified(Operation *op) override {
    if (!mirror)
      return;
    // A folder moves ops out of its regions without notice.
    if (!inPattern && op->getNumRegions() && op->getBlock())
      for (Operation *next = op; mirror->hasStrayed(next->getPrevNode());)
        mirror->place(next = next->getPrevNode());
    drawAround(op);
  }

  void notifyUnreported(Operation *op) override { notifyOperationModified(op); }
  using Observer::notifyOperationReplaced;

  void notifyOperationReplaced(Operation *op, ValueRange values) override {
    if (NodeId id = mirror ? mirror->lookup(op) : 0)
      log.add("Superseded", id, mirror->printer.print(values));
  }

  void notifyOperationErased(Operation *op) override {
    if (!mirror)
      return;
    inserted.erase(op);
    if (converts())
      return mirror->retire(op);
    mirror->drop(op);
    mirror->printer.forget(op);
  }

  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator) override {
    if (!mirror)
      return;
    if (!previous && block->empty() && mirror->lookup(block) <= lastOld)
      mirror->drop(block);
    mirror->displace(block);
    if (block->getParent() && mirror->lookup(block->getParent()))
      mirror->place(block);
  }

  void notifyBlockErased(Block *block) override {
    if (!mirror)
      return;
    mirror->drop(block);
    mirror->printer.forget(block);
  }

  void endStep(const Step &step) override {
    if (!mirror) {
      ++stepsCut;
      return;
    }
    placeInserted();
    // A conversion keeps a block that it has erased, outside of any region.
    for (Block *block : vacated.get())
      if (!block->getParent())
        mirror->drop(block);
    vacated.clear();
    log.add("StepTraced", step, stepRoot);
    if (log.size() > room)
      mirror.reset();
  }

  void notifyRolledBack(uint64_t firstStep) override {
    if (!mirror)
      return;
    for (; !standing.empty() && standing.back().first >= firstStep;
         standing.pop_back())
      mirror->rollBack(standing.back().second);
    log.add("RolledBack", firstStep);
  }

  void endIteration() override {
    compare();
    newIteration = true;
  }
  void finish() override { log.add("TraceCut", stepsCut, declinesCut); }

  bool converts() const { return run.getPolicy().defersChanges(); }

  void compare() {
    if (!mirror)
      return;
    mirror->compare(/*doubt=*/converts());
    log.add("Compared", converts() ? "commit" : "driver");
  }

  void placeInserted() {
    for (Operation *op : inserted.get())
      if (mirror->place(op))
        drawAround(op);
    inserted.clear();
  }

  /// Blocks gain and lose arguments without notice, along with their branches.
  void drawAround(Operation *op) {
    mirror->drawWithRegions(op);
    for (Block *successor : op->getSuccessors())
      if (successor)
        mirror->draw(successor);
  }

  /// An endless run must not fill the memory. Python keeps less than this.
  static constexpr size_t kMaxStepBytes = 192 << 20,
                          kMaxDeclineBytes = 16 << 20;

  struct Attempt {
    NodeId node;
    OpSketch root;
    std::string reason = {};
  };

  Run &run;
  Log &log;
  /// Empty once the log has outgrown its room.
  std::optional<Mirror> mirror;
  size_t room = 0, declineBytes = 0;
  uint64_t stepsCut = 0, declinesCut = 0;

  SmallVector<Attempt, 1> attempts;
  bool inPattern = false;
  /// The root of the open step, and the last node from before it.
  NodeId stepRoot = 0, lastOld = 0;
  /// A pattern goes on to fill in the ops that it has inserted, so they are
  /// looked at when it is done.
  Touched<Operation> inserted;
  /// In a conversion: the blocks that the step has taken ops from, and the
  /// steps that still stand, each with the mirror's checkpoint before it.
  Touched<Block> vacated;
  std::vector<std::pair<uint64_t, size_t>> standing;
  /// Whether no pattern has been tried in this iteration yet.
  bool newIteration = true;
};
} // namespace

void lathe::addTracer(Run &run) { run.observe<Tracer>(run); }
