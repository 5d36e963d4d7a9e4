#ifndef GOODS_DIALECT
#define GOODS_DIALECT

include "mlir/IR/OpBase.td"

def Goods_Dialect : Dialect {
  let name = "goods";
  let cppNamespace = "::market::goods";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

#endif
