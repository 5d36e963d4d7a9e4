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

using Unit = llvm::PointerUnion<Operation *, Region *, Block *, Value>;

struct Snapshot::ValueRecord {
  Value value;
  Type type;
};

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

void Snapshot::record(Operation *op, Block *parent) {
  auto *saved = new (memory.Allocate(OpRecord::sizeFor(op), alignof(OpRecord)))
      OpRecord(op, parent);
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

  for (auto [result, slot] : llvm::zip(op->getResults(), saved->results()))
    slot = {result, result.getType()};
  for (auto [region, slot] : llvm::zip(op->getRegions(), saved->regions())) {
    slot = {&region, allocate<BlockRecord>(region.getBlocks().size())};
    for (auto [block, blockSlot] : llvm::zip(region, slot.blocks))
      blockSlot = describe(&block);
  }
}

Snapshot::BlockRecord Snapshot::describe(Block *block) {
  BlockRecord saved{block, allocate<std::pair<ValueRecord, LocationAttr>>(
                               block->getNumArguments())};
  for (auto [argument, slot] :
       llvm::zip(block->getArguments(), saved.arguments))
    slot = {{argument, argument.getType()}, argument.getLoc()};
  return saved;
}

void Snapshot::notifyOperationInserted(Operation *op,
                                       OpBuilder::InsertPoint previous) {
  if (previous.isSet())
    return;
  Host::Time now = host.now();
  made.emplace_back(op, now);
  for (Value result : op->getResults())
    made.emplace_back(result, now);
  for (Region &region : op->getRegions())
    made.emplace_back(&region, now);
}

void Snapshot::notifyBlockInserted(Block *block, Region *previous,
                                   Region::iterator) {
  if (previous)
    return;
  made.emplace_back(block, host.now());
  for (Value argument : block->getArguments())
    made.emplace_back(argument, host.now());
}

Snapshot::~Snapshot() {
  for (auto [name, storage] : properties)
    name.destroyOpProperties(storage);
}

//===----------------------------------------------------------------------===//
// Restoring
//===----------------------------------------------------------------------===//

bool Snapshot::matches(Operation *op, ArrayRef<OpRecord *> &records) {
  auto sameValue = [](Value value, ValueRecord old) {
    return value == old.value && value.getType() == old.type;
  };
  auto sameBlock = [&](Block &block, const BlockRecord &old) {
    return &block == old.block &&
           llvm::equal(block.getArguments(), old.arguments,
                       [&](Value argument, auto record) {
                         return sameValue(argument, record.first) &&
                                argument.getLoc() == Location(record.second);
                       });
  };
  if (records.empty())
    return false;
  OpRecord &old = *records.consume_front();
  if (op != old.op || (old.parent && op->getBlock() != old.parent) ||
      op->getName() != old.name || op->getLoc() != old.loc ||
      op->getRawDictionaryAttrs() != old.attributes ||
      (old.properties && !old.name.compareOpProperties(
                             old.properties, op->getPropertiesStorage())) ||
      !llvm::equal(op->getOperands(), old.operands()) ||
      !llvm::equal(op->getSuccessors(), old.successors()) ||
      !llvm::equal(op->getResults(), old.results(), sameValue))
    return false;
  return llvm::equal(op->getRegions(), old.regions(),
                     [&](Region &region, const RegionRecord &record) {
                       return llvm::equal(region, record.blocks, sameBlock) &&
                              llvm::all_of(region.getOps(), [&](Operation &in) {
                                return matches(&in, records);
                              });
                     });
}

class Snapshot::Rebuilder {
public:
  explicit Rebuilder(Location loc) {
    placeholder.addArgument(NoneType::get(loc.getContext()), loc);
  }

  /// Takes all ops out of a root, and gives it back the rest.
  void reset(OpRecord &saved) {
    Operation *root = saved.op;
    // The IR may be invalid, with uses that reach from one region into another.
    for (Region &region : root->getRegions())
      for (Block &block : region)
        block.dropAllDefinedValueUses();
    for (Region &region : root->getRegions()) {
      region.dropAllReferences();
      region.getBlocks().clear();
    }
    fill(root, saved);
    root->setLoc(saved.loc);
    if (saved.properties)
      root->copyProperties(saved.properties);
    root->setDiscardableAttrs(saved.attributes);
    for (ValueRecord result : saved.results())
      result.value.setType(result.type);
  }

  /// Gives `op` the blocks that `saved` had, without their ops.
  void fill(Operation *op, OpRecord &saved) {
    for (auto [region, old] : llvm::zip(op->getRegions(), saved.regions())) {
      for (const BlockRecord &record : old.blocks) {
        Block &block = region.emplaceBlock();
        copies[record.block] = &block;
        for (auto [argument, loc] : record.arguments)
          copies[argument.value] = block.addArgument(argument.type, loc);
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
    cast<Block *>(copies.at(saved.parent))->push_back(op);
    copies[saved.op] = op;
    for (auto [old, result] : llvm::zip(saved.results(), op->getResults()))
      copies[old.value] = result;
    for (auto [old, region] : llvm::zip(saved.regions(), op->getRegions()))
      copies[old.region] = &region;
    fill(op, saved);
  }

  /// A use may come before its definition, so this waits until all is built.
  void connect() {
    for (auto [op, saved] : built) {
      op->setOperands(llvm::map_to_vector(saved->operands(), [&](Value value) {
        return cast<Value>(copies.lookup_or(value, IRUnit(value)));
      }));
      for (auto [index, block] : llvm::enumerate(saved->successors()))
        op->setSuccessor(cast<Block *>(copies.lookup_or(block, IRUnit(block))),
                         index);
    }
  }

  llvm::DenseMap<Unit, IRUnit> copies;

private:
  /// What operands and successors point at until `connect`.
  Block placeholder;
  std::vector<std::pair<Operation *, OpRecord *>> built;
};

void Snapshot::restore(bool rebuild) {
  auto roots = llvm::filter_to_vector(
      ops, [](OpRecord *saved) { return !saved->parent; });
  // A conversion that fails in time has taken everything back by itself.
  ArrayRef<OpRecord *> unmatched = ops;
  llvm::DenseMap<Unit, Host::Time> firstReuse(made.begin(), made.end());
  if (!rebuild &&
      llvm::all_of(
          roots,
          [&](OpRecord *root) { return matches(root->op, unmatched); }) &&
      unmatched.empty() && llvm::none_of(ops, [&](OpRecord *saved) {
        return firstReuse.contains(saved->op);
      }))
    return;

  Rebuilder rebuilder(roots.front()->loc);
  for (OpRecord *saved : roots)
    rebuilder.reset(*saved);
  for (OpRecord *saved : ops)
    if (saved->parent)
      rebuilder.build(*saved);
  rebuilder.connect();
  host.redirectHandles([&](IRUnit gone, Host::Time expired) {
    bool wasOld =
        expired > taken && expired <= firstReuse.lookup_or(gone, expired);
    return wasOld ? rebuilder.copies.lookup(gone) : IRUnit();
  });
}
