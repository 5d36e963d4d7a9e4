//===- Parallel.cpp - Rules over many functions, on threads ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Parallel.h"

#include "engine/rewrite/Harness.h"
#include "engine/support/Text.h"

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
    if (!entry.root || entry.source.empty())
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
} // namespace

static void merge(Outcome &total, Outcome part) {
  total.changed |= part.changed;
  total.converged &= part.converged;
  total.exhausted |= part.exhausted;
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
  if (total.piles.empty())
    total.piles = std::move(part.piles);
}

llvm::Expected<Outcome> lathe::applyInParallel(Operation *root, const Job &job,
                                               const GreedyOptions &options,
                                               unsigned threads,
                                               function_ref<void()> idle) {
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(root->getRegion(0).getOps()));
  threads = std::min<size_t>(threads, ops.size());
  job.patterns.freeze();

  Lockstep lockstep(threads);
  std::vector<std::future<llvm::Expected<Outcome>>> workers;
  for (size_t index = 0; index < threads; ++index) {
    ArrayRef<Operation *> share(ops.begin() + ops.size() * index / threads,
                                ops.begin() +
                                    ops.size() * (index + 1) / threads);
    workers.push_back(std::async(std::launch::async, [&, share] {
      Harness harness(job, /*greedy=*/true);
      llvm::Expected<Outcome> outcome = harness.execute(share, 0, [&] {
        harness.iterate(share, options.config, [&](bool converged) {
          return lockstep.agree(converged);
        });
      });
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
      idle();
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

  // Each function verifies by now, but nobody has looked at the references
  // between them, not even in the input.
  if (job.checks != Checks::Off && total.converged && !job.host.hasRaised())
    if (std::optional<Complaint> complaint =
            Verifier(root->getContext()).verify(root)) {
      total.events.push_back(
          {"invalid-ir-or-input", {}, {OpSketch(root)}, {complaint->message}});
      total.events.back().ops.front().loc = complaint->loc;
    }
  return total;
}
