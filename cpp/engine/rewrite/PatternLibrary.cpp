//===- PatternLibrary.cpp - The patterns of a run -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/PatternLibrary.h"

#include "engine/actions/ActionScope.h"
#include "engine/run/Ancestry.h"
#include "engine/run/Run.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

static constexpr StringLiteral kSourceLabel = "lathe-source:";

/// Returns the run that `library` belongs to. Its patterns may also be applied
/// by a driver that is not ours.
static Run *runOf(const PatternLibrary *library) {
  Run *run = Run::current();
  return run && run->uses(library) ? run : nullptr;
}

UserPattern::Body UserPattern::replacing(std::string name,
                                         Replacement replacement) {
  return [name = std::move(name), replacement = std::move(replacement)](
             Operation *root, ArrayRef<const void *> bound,
             PatternRewriter &rewriter) -> LogicalResult {
    Run *run = Run::current();
    llvm::Error error =
        isTopLevel(root) || (run && root->getNumRegions() &&
                             llvm::is_contained(run->pinned, root))
            ? misuse("the top-level op may only change in place")
            : replacement.apply(root, bound, rewriter);
    if (!error)
      return success();
    std::string message =
        "rule '" + name + "' cannot apply: " + llvm::toString(std::move(error));
    if (!run)
      return emitError(root->getLoc(), message);
    run->refuse(misuse(message));
    return failure();
  };
}

//===----------------------------------------------------------------------===//
// The user's patterns
//===----------------------------------------------------------------------===//

class PatternLibrary::Group final : public RewritePattern {
public:
  static std::unique_ptr<Group> create(const PatternLibrary *library,
                                       const UserPattern &first,
                                       MLIRContext *context) {
    std::unique_ptr<Group> group(
        first.root
            ? new Group(first.root->getStringRef(), first.benefit, context)
            : new Group(MatchAnyOpTypeTag(), first.benefit, context));
    group->library = library;
    group->setDebugName(StringAttr::get(context, first.name));
    return group;
  }

  void add(unsigned index, UserPattern pattern) {
    matcher.add(members.size(), pattern.tests);
    members.emplace_back(index, std::move(pattern));
  }
  unsigned lastIndex() const { return members.back().first; }

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override;

private:
  using RewritePattern::RewritePattern;

  static LogicalResult apply(const UserPattern &pattern, Operation *op,
                             PatternRewriter &rewriter);

  const PatternLibrary *library = nullptr;
  Matcher matcher;
  std::vector<std::pair<unsigned, UserPattern>> members;
};

LogicalResult PatternLibrary::Group::apply(const UserPattern &pattern,
                                           Operation *op,
                                           PatternRewriter &rewriter) {
  SmallVector<const void *, 8> bound;
  for (const Term &variable : pattern.variables) {
    // An earlier pattern may have changed the op and then declined.
    std::optional<uint64_t> value = variable.read(op);
    if (!value)
      return failure();
    bound.push_back(reinterpret_cast<const void *>(*value));
  }
  return ActionScope::userPattern(op, pattern.name, pattern.source, [&] {
    return pattern.body(op, bound, rewriter);
  });
}

LogicalResult
PatternLibrary::Group::matchAndRewrite(Operation *op,
                                       PatternRewriter &rewriter) const {
  Run *run = runOf(library);
  if (run) {
    if (run->shouldBailOut())
      return run->bailOut(rewriter);
    run->countTry(members.front().first);
  }

  SmallVector<unsigned, 8> matches, everyone;
  matcher.match(op, matches);
  if (matches.size() > 1)
    llvm::sort(matches);
  bool explain = run && run->wantsAttempts();
  if (explain)
    llvm::append_range(everyone, llvm::seq<unsigned>(members.size()));

  for (unsigned member : explain ? everyone : matches) {
    auto body = [&] {
      if (explain && !llvm::binary_search(matches, member))
        return rewriter.notifyMatchFailure(op, "its tree does not match");
      return apply(members[member].second, op, rewriter);
    };
    LogicalResult result =
        run ? run->attempt(members[member].first,
                           /*byUser=*/true, op, rewriter, body)
            : body();
    if (succeeded(result) || (run && run->hasStopped()))
      return result;
  }
  return failure();
}

void lathe::setSource(RewritePattern &pattern, StringRef source) {
  // Labels do not own their text, but the context does.
  pattern.addDebugLabels(
      StringAttr::get(pattern.getContext(), kSourceLabel + source).getValue());
}

void lathe::addUserPattern(RewritePatternSet &set, UserPattern pattern) {
  auto group =
      PatternLibrary::Group::create(nullptr, pattern, set.getContext());
  setSource(*group, pattern.source);
  group->add(0, std::move(pattern));
  set.add(std::move(group));
}

void PatternLibrary::add(UserPattern pattern) {
  unsigned index = entries.size();
  entries.push_back({pattern.name, pattern.source, pattern.root});
  Group *&group =
      openGroups[{pattern.root ? pattern.root->getAsOpaquePointer() : nullptr,
                  pattern.benefit}];
  if (group && shareMatching) {
    entries.back().previous = group->lastIndex();
  } else {
    std::unique_ptr<Group> created = Group::create(this, pattern, getContext());
    group = created.get();
    patterns.add(std::move(created));
  }
  group->add(index, std::move(pattern));
}

//===----------------------------------------------------------------------===//
// Patterns that come as C++ objects
//===----------------------------------------------------------------------===//

namespace {
/// Stands in for a pattern, so that the run sees it under every driver and can
/// stop it.
class Observed final : public RewritePattern {
public:
  static std::unique_ptr<Observed> wrap(std::unique_ptr<RewritePattern> inner,
                                        const PatternLibrary *library,
                                        unsigned index, bool byUser);

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    auto apply = [&] { return inner->matchAndRewrite(op, rewriter); };
    auto body = [&] {
      return byUser
                 ? ActionScope::userPattern(op, getDebugName(),
                                            library->getEntries()[index].source,
                                            apply)
                 : apply();
    };
    Run *run = runOf(library);
    if (!run)
      return body();
    if (run->shouldBailOut())
      return run->bailOut(rewriter);
    run->countTry(index);
    return run->attempt(index, byUser, op, rewriter, body);
  }

private:
  using RewritePattern::RewritePattern;

  std::unique_ptr<RewritePattern> inner;
  const PatternLibrary *library = nullptr;
  unsigned index = 0;
  bool byUser = false;
};
} // namespace

std::unique_ptr<Observed> Observed::wrap(std::unique_ptr<RewritePattern> inner,
                                         const PatternLibrary *library,
                                         unsigned index, bool byUser) {
  auto generated =
      llvm::map_to_vector(inner->getGeneratedOps(), [](OperationName name) {
        return name.getStringRef();
      });
  auto create = [&](auto... root) {
    return std::unique_ptr<Observed>(new Observed(
        root..., inner->getBenefit(), inner->getContext(), generated));
  };
  std::unique_ptr<Observed> outer;
  if (std::optional<OperationName> name = inner->getRootKind())
    outer = create(name->getStringRef());
  else if (std::optional<TypeID> id = inner->getRootInterfaceID())
    outer = create(MatchInterfaceOpTypeTag(), *id);
  else if (std::optional<TypeID> id = inner->getRootTraitID())
    outer = create(MatchTraitOpTypeTag(), *id);
  else
    outer = create(MatchAnyOpTypeTag());
  outer->setDebugName(inner->getDebugName());
  outer->setHasBoundedRewriteRecursion(inner->hasBoundedRewriteRecursion());
  outer->inner = std::move(inner);
  outer->library = library;
  outer->index = index;
  outer->byUser = byUser;
  return outer;
}

void PatternLibrary::add(RewritePatternSet &&set,
                         const TypeConverter *converter) {
  openGroups.clear();
  for (std::unique_ptr<RewritePattern> &pattern : set.getNativePatterns()) {
    StringRef source;
    for (StringRef label : pattern->getDebugLabels())
      if (label.consume_front(kSourceLabel))
        source = label;
    entries.push_back(
        {pattern->getDebugName().str(), source.str(), pattern->getRootKind()});
    entries.back().converter = converter;
    patterns.add(Observed::wrap(std::move(pattern), this, entries.size() - 1,
                                !source.empty()));
  }
  patterns.getPDLPatterns().mergeIn(std::move(set.getPDLPatterns()));
}

void lathe::populateCanonicalizationPatterns(RewritePatternSet &set) {
  MLIRContext *context = set.getContext();
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(set);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(set, context);
}

//===----------------------------------------------------------------------===//
// The library
//===----------------------------------------------------------------------===//

PatternLibrary::PatternLibrary(MLIRContext *context, bool shareMatching)
    : shareMatching(shareMatching), patterns(context) {}

const FrozenRewritePatternSet &
PatternLibrary::freeze(function_ref<void(RewritePatternSet &)> addOwn) {
  if (!frozen && addOwn)
    addOwn(patterns);
  if (!frozen)
    frozen.emplace(std::move(patterns));
  return *frozen;
}

void PatternLibrary::completeCounts(MutableArrayRef<Counts> counts) const {
  for (auto [entry, count] : llvm::zip_equal(entries, counts))
    if (entry.previous)
      count.tried =
          counts[*entry.previous].tried - counts[*entry.previous].applied;
}
