//===- Parallel.cpp - Rules over many functions, on threads ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Parallel.h"

#include "engine/rewrite/Greedy.h"
#include "engine/run/Ancestry.h"

#include "mlir/IR/SymbolTable.h"

#include <condition_variable>
#include <future>

using namespace mlir;
using namespace lathe;

bool lathe::canSplit(Operation *root, const Job &job,
                     const GreedyOptions &options) {
  const GreedyRewriteConfig &config = options.config;
  if (!root->getContext()->isMultithreadingEnabled() || job.atomic ||
      job.observe || config.getScope() || !options.bounded ||
      config.getMaxNumRewrites() != kNoLimit ||
      config.getStrictness() != GreedyRewriteStrictness::AnyOp ||
      !root->hasTrait<OpTrait::IsIsolatedFromAbove>() ||
      root->getNumRegions() != 1 || !root->getRegion(0).hasOneBlock())
    return false;

  llvm::SmallDenseSet<OperationName> roots;
  for (const PatternLibrary::Entry &entry : job.patterns.getEntries()) {
    // MLIR's own patterns may reach into other functions.
    if (!entry.root || entry.isBuiltIn())
      return false;
    roots.insert(*entry.root);
  }
  // Nothing may happen to the ops in the root themselves, which nobody visits.
  return !roots.contains(root->getName()) &&
         llvm::all_of(root->getRegion(0).getOps(), [&](Operation &op) {
           return isa<SymbolOpInterface>(op) && !op.getNumResults() &&
                  !roots.contains(op.getName()) &&
                  (!op.getNumRegions() ||
                   op.hasTrait<OpTrait::IsIsolatedFromAbove>());
         });
}

namespace {
/// Has all threads iterate until all have converged, as one driver would.
class Lockstep {
public:
  explicit Lockstep(unsigned threads) : members(threads) {}

  bool agree(bool converged) {
    std::unique_lock lock(mutex);
    unanimous &= converged;
    ++arrived;
    uint64_t round = rounds;
    closeRoundIfFull();
    closed.wait(lock, [&] { return rounds != round; });
    return verdict;
  }

  /// A thread that leaves early has failed, and the others need not go on.
  void leave() {
    std::lock_guard lock(mutex);
    --members;
    abandoned = true;
    closeRoundIfFull();
  }

private:
  void closeRoundIfFull() {
    if (!arrived || arrived != members)
      return;
    verdict = std::exchange(unanimous, true) || abandoned;
    arrived = 0;
    ++rounds;
    closed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable closed;
  unsigned members, arrived = 0;
  uint64_t rounds = 0;
  bool unanimous = true, verdict = true, abandoned = false;
};

/// Python is neither called nor told of anything on these threads.
struct WorkerHost final : Host {
  bool hasRaised() override { return interrupted; }
  std::atomic<bool> interrupted = false;
};

/// One thread's part. One driver would take each function through the same
/// number of iterations, so this calls it for one iteration at a time.
class ShareDriver final : public GreedyDriver {
public:
  ShareDriver(const Job &job, const GreedyOptions &options, Lockstep &lockstep)
      : GreedyDriver(job, options), lockstep(lockstep) {
    config.setMaxIterations(1);
  }

private:
  void drive() override {
    int64_t limit = options.config.getMaxIterations();
    for (int64_t completed = 0; completed != limit; ++completed) {
      beginIteration(completed);
      bool converged = true;
      for (Operation *op : run.getRoots())
        for (Region &next : op->getRegions())
          converged &= rewrite(next);
      run.endIteration();
      if (run.hasStopped() || lockstep.agree(converged))
        return;
    }
    if (limit)
      run.stop(StopReason::ConfigLimit);
  }

  Lockstep &lockstep;
};
} // namespace

static void merge(Outcome &total, Outcome part) {
  total.changed |= part.changed;
  total.stopReason = std::max(total.stopReason, part.stopReason);
  total.iterations = std::max(total.iterations, part.iterations);
  for (auto [sum, counts] : llvm::zip_equal(total.counts, part.counts)) {
    sum.tried += counts.tried;
    sum.applied += counts.applied;
  }
  for (Event &event : part.events) {
    // Only the root that we were given counts as emptied.
    llvm::erase(event.details, "emptied");
    auto known = llvm::find_if(total.events, [&](const Event &other) {
      return other.kind == event.kind;
    });
    if (known == total.events.end())
      total.events.push_back(std::move(event));
    else
      known->count += event.count;
  }
  llvm::append_range(total.chains, part.chains);
  if (total.accumulated.empty())
    total.accumulated = std::move(part.accumulated);
}

llvm::Expected<Outcome>
lathe::applyInParallel(Operation *root, const Job &job,
                       const GreedyOptions &options, unsigned threads,
                       function_ref<bool()> isInterrupted) {
  if (!isShallow(root))
    return tooDeep();
  if (job.checks != Checks::Off)
    if (std::optional<Complaint> complaint =
            Verifier(root->getContext()).verify(root))
      return invalidInput(*complaint);
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(root->getRegion(0).getOps()));
  threads = std::min<size_t>(threads, ops.size());
  job.patterns.freeze();

  WorkerHost host;
  Job shared{job.patterns, host, job.checks, /*atomic=*/false};
  Lockstep lockstep(threads);
  std::vector<std::future<llvm::Expected<Outcome>>> workers;
  for (size_t index = 0; index < threads; ++index) {
    ArrayRef<Operation *> share(ops.begin() + ops.size() * index / threads,
                                ops.begin() +
                                    ops.size() * (index + 1) / threads);
    workers.push_back(std::async(std::launch::async, [&, share] {
      llvm::Expected<Outcome> outcome =
          ShareDriver(shared, options, lockstep)
              .execute(share, 0, Checker::Extent::StepsAndResult);
      lockstep.leave();
      return outcome;
    }));
  }

  Outcome total;
  total.counts.resize(job.patterns.getEntries().size());
  llvm::Error error = llvm::Error::success();
  for (auto &worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) !=
           std::future_status::ready)
      host.interrupted = isInterrupted();
    llvm::Expected<Outcome> part = worker.get();
    if (part)
      merge(total, std::move(*part));
    else if (error)
      llvm::consumeError(part.takeError());
    else
      error = part.takeError();
  }
  if (error)
    return error;
  return total;
}
