//===- PatternLibrary.cpp - The patterns of a run -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/PatternLibrary.h"

#include "engine/actions/ActionScope.h"
#include "engine/run/Run.h"

using namespace mlir;
using namespace lathe;

static constexpr StringLiteral kSourceLabel = "lathe-source:";

/// Returns the run that `library` belongs to. Its patterns may also be applied
/// by a driver that is not ours.
static Run *runOf(const PatternLibrary *library) {
  Run *run = Run::current();
  return run && run->uses(library) ? run : nullptr;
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

  void add(unsigned index, UserPattern pattern);
  unsigned lastIndex() const { return members.back().first; }

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override;

private:
  using RewritePattern::RewritePattern;

  const PatternLibrary *library = nullptr;
  Matcher matcher;
  std::vector<std::pair<unsigned, UserPattern>> members;
  /// For each tree of the matcher, its member and its variant.
  std::vector<std::pair<unsigned, unsigned>> trees;
};

void PatternLibrary::Group::add(unsigned index, UserPattern pattern) {
  for (auto [position, variant] : llvm::enumerate(pattern.variants)) {
    matcher.add(trees.size(), variant.tests);
    trees.emplace_back(members.size(), position);
  }
  members.emplace_back(index, std::move(pattern));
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

  LogicalResult result = failure();
  auto isSettledBy = [&](unsigned index, auto body) {
    result =
        run ? run->attempt(index, /*byUser=*/true, op, rewriter, body) : body();
    return succeeded(result) || (run && run->hasStopped());
  };
  auto call = [&](const UserPattern &pattern, const UserPattern::Body &body,
                  const Bindings &bindings) {
    return ActionScope::userPattern(op, pattern.name, pattern.source,
                                    [&] { return body(bindings, rewriter); });
  };

  if (run && run->wantsAttempts()) {
    for (const auto &member : members)
      if (isSettledBy(member.first, [&] {
            return member.second.applyOrExplain(
                op, rewriter, [&](const auto &body, const Bindings &bindings) {
                  return call(member.second, body, bindings);
                });
          }))
        break;
    return result;
  }

  SmallVector<unsigned, 8> matches;
  matcher.match(op, matches);
  if (matches.size() > 1)
    llvm::sort(matches);
  for (unsigned tree : matches) {
    const auto &member = members[trees[tree].first];
    const auto &variant = member.second.variants[trees[tree].second];
    SmallVector<const void *, 8> bound;
    if (variant.bind(op, bound) && isSettledBy(member.first, [&] {
          return call(member.second, variant.body, {op, bound});
        }))
      break;
  }
  return result;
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
    return run->attempt(index, byUser, op, rewriter, [&] {
      return byUser ? body() : run->surviveAssertions(op, index, apply);
    });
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
