//===- Parallel.cpp - Rules over many functions, on threads ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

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
      job.trace || config.getScope() || !options.bounded ||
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
         !root->getRegion(0).front().empty() &&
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
      run.stop(StopReason::MaxIterations, limit);
  }

  Lockstep &lockstep;
};
} // namespace

/// Each part numbers its own steps. So only that which fared worst, and which
/// comes first, is explained by its changes.
static Outcome merge(MutableArrayRef<Outcome> parts) {
  llvm::stable_sort(parts, [](const Outcome &a, const Outcome &b) {
    return a.stopReason > b.stopReason;
  });
  Outcome total = std::move(parts.consume_front());
  for (Outcome &part : parts) {
    total.changed |= part.changed;
    total.iterations = std::max(total.iterations, part.iterations);
    for (auto [sum, counts] : llvm::zip_equal(total.counts, part.counts)) {
      sum.tried += counts.tried;
      sum.applied += counts.applied;
    }
    total.events.append(part.events);
  }
  return total;
}

llvm::Error lathe::applyInParallel(Operation *root, const Job &job,
                                   const GreedyOptions &options,
                                   unsigned threads,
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
  Lockstep lockstep(threads);
  std::vector<Outcome> parts(threads);
  std::vector<std::future<llvm::Error>> workers;
  for (size_t index = 0; index < threads; ++index) {
    ArrayRef<Operation *> share(ops.begin() + ops.size() * index / threads,
                                ops.begin() +
                                    ops.size() * (index + 1) / threads);
    workers.push_back(std::async(std::launch::async, [&, index, share] {
      auto keep = [&](Outcome &part, auto) { parts[index] = std::move(part); };
      Job own{job.patterns, host, job.checks, false, false, keep};
      llvm::Error error = ShareDriver(own, options, lockstep)
                              .execute(share, 0, Extent::StepsAndResult);
      lockstep.leave();
      return error;
    }));
  }

  llvm::Error error = llvm::Error::success();
  for (auto &worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) !=
           std::future_status::ready)
      host.interrupted = isInterrupted();
    if (error)
      llvm::consumeError(worker.get());
    else
      error = worker.get();
  }
  if (!error && !host.interrupted) {
    Outcome total = merge(parts);
    job.conclude(total, root);
  }
  return error;
}
