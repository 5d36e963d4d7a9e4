include "goods/GoodsTypes.td"

def Goods_PackOp : Op<Goods_Dialect, "pack"> {
  let results = (outs Goods_Crate:$crate);
  let assemblyFormat = "attr-dict `:` type($crate)";
}
