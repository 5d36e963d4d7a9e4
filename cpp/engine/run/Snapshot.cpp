//===- Snapshot.cpp - A record of the IR to go back to --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Snapshot.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

template <typename T>
static const void *wordOf(T thing) {
  if constexpr (std::is_pointer_v<T>)
    return thing;
  else
    return thing.getAsOpaquePointer();
}

void Description::add(Operation *op, Block *parent) {
  auto putList = [&](size_t size, auto element) {
    words.push_back(reinterpret_cast<const void *>(size));
    for (size_t i = 0; i < size; ++i)
      words.push_back(wordOf(element(i)));
  };
  words.append({op, parent, wordOf(op->getName()), wordOf(op->getLoc()),
                wordOf(op->getRawDictionaryAttrs())});
  putList(op->getNumResults(), [&](size_t i) { return op->getResult(i); });
  putList(op->getNumResults(),
          [&](size_t i) { return op->getResult(i).getType(); });
  putList(op->getNumOperands(), [&](size_t i) { return op->getOperand(i); });
  putList(op->getNumSuccessors(),
          [&](size_t i) { return op->getSuccessor(i); });
  putList(op->getNumRegions(), [&](size_t i) { return &op->getRegion(i); });
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      words.push_back(&block);
      Block::BlockArgListType arguments = block.getArguments();
      putList(arguments.size(), [&](size_t i) { return arguments[i]; });
      for (BlockArgument argument : arguments)
        words.append({wordOf(argument.getType()), wordOf(argument.getLoc())});
    }
    words.push_back(nullptr);
  }

  if (int size = op->getPropertiesStorageSize()) {
    void *copy = memory.Allocate(size, alignof(std::max_align_t));
    op->getName().initOpProperties(copy, op->getPropertiesStorage());
    properties.emplace_back(op->getName(), copy);
  }
}

Description::~Description() {
  for (auto [name, copy] : properties)
    name.destroyOpProperties(copy);
}

bool Description::operator==(const Description &other) const {
  return words == other.words &&
         llvm::equal(properties, other.properties, [](auto a, auto b) {
           return a.first.compareOpProperties(a.second, b.second);
         });
}

void Snapshot::notifyOperationInserted(Operation *op,
                                       OpBuilder::InsertPoint previous) {
  if (previous.isSet() || !freesOldIR)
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
  if (previous || !freesOldIR)
    return;
  made.emplace_back(block, host.now());
  for (Value argument : block->getArguments())
    made.emplace_back(argument, host.now());
}

//===----------------------------------------------------------------------===//
// Restoring
//===----------------------------------------------------------------------===//

using Unit = llvm::PointerUnion<Operation *, Region *, Block *, Value>;

namespace {
/// Reads what `Description::add` has written, in the same order.
class Rebuilder {
public:
  Rebuilder(const Description &input, Location loc)
      : words(input.words), properties(input.properties) {
    placeholder.addArgument(NoneType::get(loc.getContext()), loc);
    while (!words.empty())
      buildOp();
    // A use may come before its definition.
    for (auto &[op, operands, successors] : uses) {
      for (Value &operand : operands)
        operand = cast<Value>(copies.lookup_or(operand, IRUnit(operand)));
      op->setOperands(operands);
      for (auto [index, block] : llvm::enumerate(successors))
        op->setSuccessor(cast<Block *>(copies.lookup_or(block, IRUnit(block))),
                         index);
    }
  }

  llvm::DenseMap<Unit, IRUnit> copies;

private:
  template <typename T>
  T take() {
    if constexpr (std::is_pointer_v<T>)
      return static_cast<T>(const_cast<void *>(words.consume_front()));
    else
      return T::getFromOpaquePointer(words.consume_front());
  }
  template <typename T>
  SmallVector<T> takeList() {
    SmallVector<T> list(reinterpret_cast<size_t>(take<void *>()));
    for (T &element : list)
      element = take<T>();
    return list;
  }

  /// The IR may be invalid, with uses that reach from one region into another.
  static void empty(Operation *root) {
    for (Region &region : root->getRegions())
      for (Block &block : region)
        block.dropAllDefinedValueUses();
    for (Region &region : root->getRegions()) {
      region.dropAllReferences();
      region.getBlocks().clear();
    }
  }

  void buildOp() {
    Operation *old = take<Operation *>(), *op = old;
    Block *parent = take<Block *>();
    auto name = take<OperationName>();
    auto loc = take<Location>();
    auto attributes = cast<DictionaryAttr>(take<Attribute>());
    auto results = takeList<Value>();
    auto types = takeList<Type>();
    auto operands = takeList<Value>();
    auto successors = takeList<Block *>();
    auto regions = takeList<Region *>();
    void *saved = name.getOpPropertyByteSize()
                      ? properties.consume_front().second
                      : nullptr;
    if (parent) {
      op = Operation::create(
          loc, name, types,
          SmallVector<Value>(operands.size(), placeholder.getArgument(0)),
          attributes, saved,
          SmallVector<Block *>(successors.size(), &placeholder),
          regions.size());
      cast<Block *>(copies.at(parent))->push_back(op);
    } else {
      empty(op);
      op->setLoc(loc);
      if (saved)
        op->copyProperties(saved);
      op->setDiscardableAttrs(attributes);
    }
    copies[old] = op;
    uses.emplace_back(op, std::move(operands), std::move(successors));
    for (auto [result, was, type] :
         llvm::zip(op->getResults(), results, types)) {
      result.setType(type);
      copies[was] = result;
    }
    for (auto [region, was] : llvm::zip(op->getRegions(), regions)) {
      copies[was] = &region;
      while (Block *block = take<Block *>())
        buildBlock(block, region.emplaceBlock());
    }
  }

  void buildBlock(Block *old, Block &block) {
    copies[old] = &block;
    for (Value argument : takeList<Value>()) {
      Type type = take<Type>();
      copies[argument] = block.addArgument(type, take<Location>());
    }
  }

  ArrayRef<const void *> words;
  ArrayRef<std::pair<OperationName, void *>> properties;
  /// What operands and successors point at until all is built.
  Block placeholder;
  std::vector<std::tuple<Operation *, SmallVector<Value>, SmallVector<Block *>>>
      uses;
};
} // namespace

void Snapshot::restore(ArrayRef<Operation *> roots, bool rebuild) {
  llvm::DenseMap<Unit, Host::Time> firstReuse(made.begin(), made.end());
  if (!rebuild) {
    // A conversion that fails in time has taken everything back by itself.
    Description now;
    for (Operation *root : roots)
      root->walk<WalkOrder::PreOrder>([&](Operation *op) {
        now.add(op, op == root ? nullptr : op->getBlock());
        rebuild |= firstReuse.contains(op);
      });
    if (!rebuild && now == input)
      return;
  }
  Rebuilder rebuilder(input, roots.front()->getLoc());
  host.redirectHandles([&](IRUnit gone, Host::Time expired) {
    bool wasOld =
        expired > taken && expired <= firstReuse.lookup_or(gone, expired);
    return wasOld ? rebuilder.copies.lookup(gone) : IRUnit();
  });
}
