//===- Snapshot.cpp - A record of the IR to go back to --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Snapshot.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/TrailingObjects.h"

using namespace mlir;
using namespace lathe;

// By the time that records are read, the IR in them may be gone. Its pointers
// then only serve as names.

namespace {
struct ValueRecord {
  Value value;
  Type type;
};
} // namespace

struct Snapshot::BlockRecord {
  Block *block;
  MutableArrayRef<std::pair<ValueRecord, LocationAttr>> arguments;
};

struct Snapshot::RegionRecord {
  Region *region;
  MutableArrayRef<BlockRecord> blocks;
};

struct Snapshot::OpRecord final
    : llvm::TrailingObjects<OpRecord, ValueRecord, Value, Block *,
                            RegionRecord> {
  OpRecord(Operation *op, Block *parent)
      : op(op), parent(parent), name(op->getName()), loc(op->getLoc()),
        attributes(op->getRawDictionaryAttrs()),
        numResults(op->getNumResults()), numOperands(op->getNumOperands()),
        numSuccessors(op->getNumSuccessors()), numRegions(op->getNumRegions()) {
  }
  static size_t sizeFor(Operation *op) {
    return totalSizeToAlloc<ValueRecord, Value, Block *, RegionRecord>(
        op->getNumResults(), op->getNumOperands(), op->getNumSuccessors(),
        op->getNumRegions());
  }

  auto results() { return getTrailingObjects<ValueRecord>(numResults); }
  auto operands() { return getTrailingObjects<Value>(numOperands); }
  auto successors() { return getTrailingObjects<Block *>(numSuccessors); }
  auto regions() { return getTrailingObjects<RegionRecord>(numRegions); }

  Operation *op;
  /// Null for a root.
  Block *parent;
  OperationName name;
  Location loc;
  DictionaryAttr attributes;
  void *properties = nullptr;

private:
  friend TrailingObjects;
  size_t numTrailingObjects(OverloadToken<ValueRecord>) const {
    return numResults;
  }
  size_t numTrailingObjects(OverloadToken<Value>) const { return numOperands; }
  size_t numTrailingObjects(OverloadToken<Block *>) const {
    return numSuccessors;
  }

  unsigned numResults, numOperands, numSuccessors, numRegions;
};

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

void Snapshot::record(Operation *op, bool isRoot) {
  auto *saved = new (memory.Allocate(OpRecord::sizeFor(op), alignof(OpRecord)))
      OpRecord(op, isRoot ? nullptr : op->getBlock());
  ops.push_back(saved);
  if (int size = op->getPropertiesStorageSize()) {
    saved->properties = memory.Allocate(size, alignof(std::max_align_t));
    saved->name.initOpProperties(saved->properties, op->getPropertiesStorage());
    properties.emplace_back(saved->name, saved->properties);
  }
  for (auto [operand, slot] : llvm::zip(op->getOpOperands(), saved->operands()))
    slot = operand.get();
  for (auto [successor, slot] :
       llvm::zip(op->getBlockOperands(), saved->successors()))
    slot = successor.get();

  // A handle to a result or a region keeps one to the op.
  bool hasHandles = host.rememberHandles(op);
  for (auto [result, slot] : llvm::zip(op->getResults(), saved->results())) {
    slot = {result, result.getType()};
    if (hasHandles)
      host.rememberHandles(result.getAsOpaquePointer());
  }
  for (auto [region, slot] : llvm::zip(op->getRegions(), saved->regions())) {
    slot = {&region, allocate<BlockRecord>(region.getBlocks().size())};
    if (hasHandles)
      host.rememberHandles(&region);
    for (auto [block, blockSlot] : llvm::zip(region, slot.blocks))
      blockSlot = describe(&block);
  }
}

Snapshot::BlockRecord Snapshot::describe(Block *block) {
  BlockRecord saved{block, allocate<std::pair<ValueRecord, LocationAttr>>(
                               block->getNumArguments())};
  host.rememberHandles(block);
  for (auto [argument, slot] :
       llvm::zip(block->getArguments(), saved.arguments)) {
    slot = {{argument, argument.getType()}, argument.getLoc()};
    host.rememberHandles(argument.getAsOpaquePointer());
  }
  return saved;
}

Snapshot::~Snapshot() {
  for (auto [name, storage] : properties)
    name.destroyOpProperties(storage);
}

//===----------------------------------------------------------------------===//
// Restoring
//===----------------------------------------------------------------------===//

class Snapshot::Rebuilder {
public:
  explicit Rebuilder(Location loc) {
    placeholder.addArgument(NoneType::get(loc.getContext()), loc);
  }

  /// Gives `op` the blocks that `saved` had, without their ops.
  void fill(Operation *op, OpRecord &saved) {
    for (auto [region, old] : llvm::zip(op->getRegions(), saved.regions())) {
      for (const BlockRecord &record : old.blocks) {
        Block &block = region.emplaceBlock();
        copies[record.block] = &block;
        for (auto [argument, loc] : record.arguments)
          map(argument.value, block.addArgument(argument.type, loc));
      }
    }
    built.emplace_back(op, &saved);
  }

  /// Appends a copy of `saved` to the copy of its block.
  void build(OpRecord &saved) {
    Operation *op = Operation::create(
        saved.loc, saved.name,
        llvm::map_to_vector(saved.results(),
                            [](ValueRecord result) { return result.type; }),
        SmallVector<Value>(saved.operands().size(), placeholder.getArgument(0)),
        saved.attributes, saved.properties,
        SmallVector<Block *>(saved.successors().size(), &placeholder),
        saved.regions().size());
    static_cast<Block *>(copies.at(saved.parent))->push_back(op);
    copies[saved.op] = op;
    for (auto [old, result] : llvm::zip(saved.results(), op->getResults()))
      map(old.value, result);
    for (auto [old, region] : llvm::zip(saved.regions(), op->getRegions()))
      copies[old.region] = &region;
    fill(op, saved);
  }

  /// A use may come before its definition, so this waits until all is built.
  void connect() {
    for (auto [op, saved] : built) {
      op->setOperands(llvm::map_to_vector(saved->operands(), [&](Value value) {
        void *copy = copies.lookup(value.getAsOpaquePointer());
        return copy ? Value::getFromOpaquePointer(copy) : value;
      }));
      for (auto [index, block] : llvm::enumerate(saved->successors()))
        op->setSuccessor(static_cast<Block *>(copies.lookup_or(block, block)),
                         index);
    }
  }

  llvm::DenseMap<const void *, void *> copies;

private:
  void map(Value old, Value copy) {
    copies[old.getAsOpaquePointer()] = copy.getAsOpaquePointer();
  }

  /// What operands and successors point at until `connect`.
  Block placeholder;
  std::vector<std::pair<Operation *, OpRecord *>> built;
};

void Snapshot::restore() {
  auto roots = llvm::filter_to_vector(
      ops, [](OpRecord *saved) { return !saved->parent; });
  Rebuilder rebuilder(roots.front()->loc);
  for (OpRecord *saved : roots) {
    Operation *root = saved->op;
    // The IR may be invalid, with uses that reach from one region into another.
    for (Region &region : root->getRegions()) {
      region.walk([&](Operation *op) {
        host.willErase(op);
        op->dropAllUses();
      });
      region.walk([&](Block *block) {
        host.willErase(block);
        block->dropAllUses();
        for (BlockArgument argument : block->getArguments())
          argument.dropAllUses();
      });
    }
    for (Region &region : root->getRegions()) {
      region.dropAllReferences();
      region.getBlocks().clear();
    }
    rebuilder.fill(root, *saved);
    root->setLoc(saved->loc);
    if (saved->properties)
      root->copyProperties(saved->properties);
    root->setDiscardableAttrs(saved->attributes);
    for (ValueRecord result : saved->results())
      result.value.setType(result.type);
  }
  for (OpRecord *saved : ops)
    if (saved->parent)
      rebuilder.build(*saved);
  rebuilder.connect();
  host.redirectHandles(
      [&](const void *address) { return rebuilder.copies.lookup(address); });
  for (OpRecord *saved : roots)
    saved->op->walk([&](Block *block) { host.didMove(block); });
}
