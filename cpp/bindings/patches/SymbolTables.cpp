//===- SymbolTables.cpp - An ir.SymbolTable that stays right --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// MLIR's table is a cache of bare pointers that its user must keep up to date.
// Ours holds handles, and checks each hit. It trusts a miss only while it has
// heard of every change.

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"
#include "bindings/patches/Patches.h"
#include "engine/analysis/Changes.h"
#include "engine/conversion/ConversionDriver.h"

using namespace mlir;
using namespace lathe;
using upstream::PyOperationRef;

/// A conversion keeps the ops that it has replaced, whose names are free again.
static StringAttr symbolNameOf(Operation *op) {
  ConversionDriver *conversion = ConversionDriver::current();
  return conversion && conversion->isReplaced(op)
             ? StringAttr()
             : op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
}

/// Returns a handle that keeps nothing alive, and so must not reach Python.
static PyOperationRef weakHandleOf(Operation *op) {
  return handleOf(op, {contextRef(op->getContext()).get(), nb::none()}, {});
}

namespace {
class LiveSymbolTable {
public:
  explicit LiveSymbolTable(Operation *op) : owner(weakHandleOf(op)) {}

  bool isGone() { return !owner->valid; }

  Operation *getOwner() { return unwrap(owner->get()); }
  Block &getBody();
  Operation *lookup(StringAttr name);
  void remember(StringAttr name, Operation *op) {
    known.erase(name);
    known.try_emplace(name, weakHandleOf(op));
  }

  /// Reads all names. Of two that are equal it keeps the one that it knew, and
  /// returns such a name.
  StringAttr refresh() {
    Block &body = getBody();
    if (auto changes = log.take())
      for (Operation *op :
           llvm::concat<Operation *>(changes->placed, changes->modified))
        update(op);
    if (log.watch(getOwner()) || twice) {
      twice = {};
      for (Operation &op : body)
        update(&op);
    }
    return twice;
  }

  unsigned numRenamed = 0;

private:
  void update(Operation *op) {
    StringAttr name =
        op->getParentOp() == getOwner() ? symbolNameOf(op) : nullptr;
    if (Operation *other = name ? findKnown(name) : op; !other)
      remember(name, op);
    else if (other != op)
      twice = name;
  }

  Operation *findKnown(StringAttr name);

  PyOperationRef owner;
  llvm::DenseMap<StringAttr, PyOperationRef> known;
  /// A name that two symbols have had since the last look at all of them.
  StringAttr twice;
  ChangeLog log;
};
} // namespace

Block &LiveSymbolTable::getBody() {
  if (getOwner()->getNumRegions() != 1 ||
      !getOwner()->getRegion(0).hasOneBlock())
    throw UsageError("a symbol table needs one region with one block");
  return getOwner()->getRegion(0).front();
}

Operation *LiveSymbolTable::findKnown(StringAttr name) {
  auto entry = known.find(name);
  if (entry == known.end() || !entry->second->valid)
    return nullptr;
  Operation *op = unwrap(entry->second->get());
  return op->getParentOp() == getOwner() && symbolNameOf(op) == name ? op
                                                                     : nullptr;
}

Operation *LiveSymbolTable::lookup(StringAttr name) {
  if (!findKnown(name))
    refresh();
  return findKnown(name);
}

Operation *patches::lookupSymbolIn(Operation *owner, StringAttr name) {
  static auto &tables =
      *new llvm::DenseMap<Operation *, std::unique_ptr<LiveSymbolTable>>;
  // Drops those whose op is gone, each time that their number has doubled.
  static size_t limit = 0;
  if (tables.size() > limit) {
    for (auto table = tables.begin(); table != tables.end(); ++table)
      if (table->second->isGone())
        tables.erase(table);
    limit = 2 * tables.size();
  }
  std::unique_ptr<LiveSymbolTable> &table = tables[owner];
  if (!table || table->isGone())
    table = std::make_unique<LiveSymbolTable>(owner);
  return table->lookup(name);
}

/// By what upstream holds, which is MLIR's table if it is older than our
/// import.
static auto &liveTables =
    *new llvm::DenseMap<void *, std::unique_ptr<LiveSymbolTable>>;

static LiveSymbolTable &liveTableOf(MlirSymbolTable table) {
  if (!liveTables.contains(table.ptr))
    liveTables[table.ptr] =
        std::make_unique<LiveSymbolTable>(unwrap(table)->getOp());
  return *liveTables[table.ptr];
}

static MlirSymbolTable createSymbolTable(MlirOperation owner) {
  if (!unwrap(owner)->hasTrait<OpTrait::SymbolTable>())
    return {nullptr};
  auto table = std::make_unique<LiveSymbolTable>(unwrap(owner));
  if (StringAttr name = table->refresh())
    throw UsageError("two symbols are named @" + name.getValue() +
                     "; make the ir.SymbolTable before the second, and let "
                     "its insert() rename that");
  void *key = table.get();
  liveTables[key] = std::move(table);
  return {key};
}

static void destroySymbolTable(MlirSymbolTable table) {
  std::unique_ptr<LiveSymbolTable> ours = std::move(liveTables[table.ptr]);
  liveTables.erase(table.ptr);
  if (ours.get() != table.ptr)
    mlirSymbolTableDestroy(table);
}

static MlirOperation lookupSymbol(MlirSymbolTable handle, MlirStringRef name) {
  LiveSymbolTable &table = liveTableOf(handle);
  return wrap(table.lookup(
      StringAttr::get(table.getOwner()->getContext(), unwrap(name))));
}

static void eraseSymbol(MlirSymbolTable table, MlirOperation op) {
  if (unwrap(op)->getParentOp() != liveTableOf(table).getOwner())
    throw UsageError(describe(unwrap(op)) + " is not in this symbol table");
  patches::eraseOp(op);
}

static MlirAttribute insertSymbol(MlirSymbolTable handle,
                                  MlirOperation symbol) {
  LiveSymbolTable &table = liveTableOf(handle);
  Operation *op = unwrap(symbol);
  if (op->getBlock() && op->getParentOp() != table.getOwner())
    throw UsageError("cannot insert " + describe(op) +
                     " into this symbol table: it is inside another op");
  StringAttr wanted = SymbolTable::getSymbolName(op), name = wanted;
  for (Operation *other; (other = table.lookup(name)) && other != op;)
    name = StringAttr::get(op->getContext(),
                           wanted.getValue() + "_" + Twine(table.numRenamed++));
  if (!op->getBlock()) {
    Block &body = table.getBody();
    bool terminated =
        !body.empty() && body.back().hasTrait<OpTrait::IsTerminator>();
    patches::placeOp(op, &body, terminated ? &body.back() : nullptr);
    handles::reinstate(op);
  }
  if (name != wanted)
    patches::updateOp(op, [&] { SymbolTable::setSymbolName(op, name); });
  table.remember(name, op);
  return wrap(Attribute(name));
}

static MlirLogicalResult replaceSymbolUses(MlirStringRef from, MlirStringRef to,
                                           MlirOperation scope) {
  // MLIR makes all the changes at once. They are taken back, and made again in
  // a way that the driver hears of.
  llvm::MapVector<Operation *, DictionaryAttr> users;
  if (Frame::around(unwrap(scope)))
    unwrap(scope)->walk(
        [&](Operation *op) { users[op] = op->getAttrDictionary(); });
  MlirLogicalResult result =
      mlirSymbolTableReplaceAllSymbolUses(from, to, scope);
  noteUnknownChange();
  users.remove_if([](auto &user) {
    DictionaryAttr changed = user.first->getAttrDictionary();
    if (changed == user.second)
      return true;
    user.first->setAttrs(std::exchange(user.second, changed));
    return false;
  });
  for (auto &user : users)
    patches::updateOp(user.first, [&] { user.first->setAttrs(user.second); });
  return result;
}

void patches::followSymbols() {
  hook<createSymbolTable>("mlirSymbolTableCreate");
  hook<destroySymbolTable>("mlirSymbolTableDestroy");
  hook<lookupSymbol>("mlirSymbolTableLookup");
  hook<eraseSymbol>("mlirSymbolTableErase");
  hook<insertSymbol>("mlirSymbolTableInsert");
  hook<replaceSymbolUses>("mlirSymbolTableReplaceAllSymbolUses");
}
