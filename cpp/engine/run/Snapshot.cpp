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

namespace {
/// Two lengths of lists, in one word.
struct Lengths {
  const void *getAsOpaquePointer() const {
    return llvm::bit_cast<const void *>(*this);
  }
  static Lengths getFromOpaquePointer(const void *word) {
    return llvm::bit_cast<Lengths>(word);
  }

  unsigned first, second;
};
} // namespace

void Description::add(Operation *op, Block *parent) {
  constexpr size_t kPageSize = 1 << 14;
  if (pages.back().size() > kPageSize - 256)
    pages.emplace_back().reserve(kPageSize);
  SmallVectorImpl<const void *> &words = pages.back();
  auto put = [&](auto... things) { (words.emplace_back(wordOf(things)), ...); };
  put(op, parent, op->getName(), op->getLoc(), op->getRawDictionaryAttrs(),
      Lengths{op->getNumResults(), op->getNumOperands()},
      Lengths{op->getNumSuccessors(), op->getNumRegions()});
  for (unsigned index : llvm::seq(op->getNumResults()))
    put(op->getResult(index).getType());
  for (OpOperand &operand : op->getOpOperands())
    put(operand.get());
  for (BlockOperand &successor : op->getBlockOperands())
    put(successor.get());
  for (Region &region : op->getRegions()) {
    put(&region);
    for (Block &block : region) {
      put(&block, Lengths{block.getNumArguments(), 0});
      for (BlockArgument argument : block.getArguments())
        put(argument, argument.getType(), argument.getLoc());
    }
    words.push_back(nullptr);
  }

  if (int size = op->getPropertiesStorageSize()) {
    void *copy = memory.Allocate(size, alignof(Operation));
    op->getName().initOpProperties(copy, op->getPropertiesStorage());
    properties.emplace_back(op->getName(), copy);
  }
}

Description::~Description() {
  for (auto [name, copy] : properties)
    name.destroyOpProperties(copy);
}

bool Description::operator==(const Description &other) const {
  return pages == other.pages &&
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
      : properties(input.properties) {
    placeholder.addArgument(NoneType::get(loc.getContext()), loc);
    for (ArrayRef<const void *> page : input.pages)
      for (words = page; !words.empty();)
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
  SmallVector<T> takeList(unsigned length) {
    SmallVector<T> list(length);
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
    auto [numResults, numOperands] = take<Lengths>();
    auto [numSuccessors, numRegions] = take<Lengths>();
    auto types = takeList<Type>(numResults);
    auto operands = takeList<Value>(numOperands);
    auto successors = takeList<Block *>(numSuccessors);
    void *saved = name.getOpPropertyByteSize()
                      ? properties.consume_front().second
                      : nullptr;
    if (parent) {
      op = Operation::create(
          loc, name, types,
          SmallVector<Value>(operands.size(), placeholder.getArgument(0)),
          attributes, saved,
          SmallVector<Block *>(successors.size(), &placeholder), numRegions);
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
    for (auto [result, type] : llvm::zip(op->getResults(), types)) {
      result.setType(type);
      // Each result is at a fixed distance before its op.
      ptrdiff_t distance = reinterpret_cast<char *>(op) -
                           static_cast<char *>(result.getAsOpaquePointer());
      copies[Value::getFromOpaquePointer(reinterpret_cast<char *>(old) -
                                         distance)] = result;
    }
    for (Region &region : op->getRegions()) {
      copies[take<Region *>()] = &region;
      while (Block *block = take<Block *>())
        buildBlock(block, region.emplaceBlock());
    }
  }

  void buildBlock(Block *old, Block &block) {
    copies[old] = &block;
    for (unsigned left = take<Lengths>().first; left; --left) {
      Value argument = take<Value>();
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
