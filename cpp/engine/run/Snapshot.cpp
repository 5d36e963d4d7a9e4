//===- Snapshot.cpp - A record of the IR to go back to --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Snapshot.h"

#include "mlir/IR/BuiltinTypes.h"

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

struct Snapshot::OpRecord {
  Operation *op;
  OperationName name;
  Location loc;
  DictionaryAttr attributes;
  MutableArrayRef<ValueRecord> results;
  MutableArrayRef<Value> operands;
  MutableArrayRef<Block *> successors;
  MutableArrayRef<RegionRecord> regions;
  void *properties = nullptr;
  OpRecord *next = nullptr;
};

struct Snapshot::BlockRecord {
  Block *block;
  MutableArrayRef<std::pair<ValueRecord, LocationAttr>> arguments;
  OpRecord *first = nullptr;
  BlockRecord *next = nullptr;
};

struct Snapshot::RegionRecord {
  Region *region;
  BlockRecord *first;
};

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

Snapshot::OpRecord *Snapshot::record(Operation *op) {
  auto *saved =
      new (memory) OpRecord{op,
                            op->getName(),
                            op->getLoc(),
                            op->getRawDictionaryAttrs(),
                            allocate<ValueRecord>(op->getNumResults()),
                            allocate<Value>(op->getNumOperands()),
                            allocate<Block *>(op->getNumSuccessors()),
                            allocate<RegionRecord>(op->getNumRegions())};
  if (int size = op->getPropertiesStorageSize()) {
    saved->properties = memory.Allocate(size, alignof(std::max_align_t));
    saved->name.initOpProperties(saved->properties, op->getPropertiesStorage());
    properties.emplace_back(saved->name, saved->properties);
  }
  llvm::copy(op->getOperands(), saved->operands.begin());
  llvm::copy(op->getSuccessors(), saved->successors.begin());

  // A handle to a result or a region keeps one to the op.
  bool hasHandles = host.rememberHandles(op);
  for (auto [result, slot] : llvm::zip(op->getResults(), saved->results)) {
    slot = {result, result.getType()};
    if (hasHandles)
      host.rememberHandles(result.getAsOpaquePointer());
  }
  for (auto [region, slot] : llvm::zip(op->getRegions(), saved->regions)) {
    slot = {&region, nullptr};
    if (hasHandles)
      host.rememberHandles(&region);
    BlockRecord **link = &slot.first;
    for (Block &block : region)
      link = &(*link = record(&block))->next;
  }
  return saved;
}

Snapshot::BlockRecord *Snapshot::record(Block *block) {
  auto *saved = new (memory) BlockRecord{
      block,
      allocate<std::pair<ValueRecord, LocationAttr>>(block->getNumArguments())};
  host.rememberHandles(block);
  for (auto [argument, slot] :
       llvm::zip(block->getArguments(), saved->arguments)) {
    slot = {{argument, argument.getType()}, argument.getLoc()};
    host.rememberHandles(argument.getAsOpaquePointer());
  }
  OpRecord **link = &saved->first;
  for (Operation &op : *block)
    link = &(*link = record(&op))->next;
  return saved;
}

Snapshot::Snapshot(ArrayRef<Operation *> ops, Host &host) : host(host) {
  for (Operation *root : ops)
    roots.push_back(record(root));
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

  /// Builds what `saved` had in its regions, into those of `op`.
  void fill(Operation *op, const OpRecord &saved) {
    for (auto [region, old] : llvm::zip(op->getRegions(), saved.regions))
      for (BlockRecord *block = old.first; block; block = block->next)
        build(region.emplaceBlock(), *block);
    built.emplace_back(op, &saved);
  }

  /// A use may come before its definition, so this waits until all is built.
  void connect() {
    for (auto [op, saved] : built) {
      op->setOperands(llvm::map_to_vector(saved->operands, [&](Value value) {
        void *copy = copies.lookup(value.getAsOpaquePointer());
        return copy ? Value::getFromOpaquePointer(copy) : value;
      }));
      for (auto [index, block] : llvm::enumerate(saved->successors))
        op->setSuccessor(static_cast<Block *>(copies.lookup_or(block, block)),
                         index);
    }
  }

  llvm::DenseMap<const void *, void *> copies;

private:
  void map(Value old, Value copy) {
    copies[old.getAsOpaquePointer()] = copy.getAsOpaquePointer();
  }

  void build(Block &block, const BlockRecord &saved) {
    copies[saved.block] = &block;
    for (auto [old, loc] : saved.arguments)
      map(old.value, block.addArgument(old.type, loc));
    for (OpRecord *op = saved.first; op; op = op->next)
      block.push_back(build(*op));
  }

  Operation *build(const OpRecord &saved) {
    Operation *op = Operation::create(
        saved.loc, saved.name,
        llvm::map_to_vector(saved.results,
                            [](ValueRecord result) { return result.type; }),
        SmallVector<Value>(saved.operands.size(), placeholder.getArgument(0)),
        saved.attributes, saved.properties,
        SmallVector<Block *>(saved.successors.size(), &placeholder),
        saved.regions.size());
    copies[saved.op] = op;
    for (auto [old, result] : llvm::zip(saved.results, op->getResults()))
      map(old.value, result);
    for (auto [old, region] : llvm::zip(saved.regions, op->getRegions()))
      copies[old.region] = &region;
    fill(op, saved);
    return op;
  }

  /// What operands and successors point at until `connect`.
  Block placeholder;
  std::vector<std::pair<Operation *, const OpRecord *>> built;
};

void Snapshot::restore() {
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
    for (ValueRecord result : saved->results)
      result.value.setType(result.type);
  }
  rebuilder.connect();
  host.redirectHandles(
      [&](const void *address) { return rebuilder.copies.lookup(address); });
  for (OpRecord *saved : roots)
    saved->op->walk([&](Block *block) { host.didMove(block); });
}
