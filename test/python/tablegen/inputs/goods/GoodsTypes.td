#ifndef GOODS_TYPES
#define GOODS_TYPES

// This one is found only beside the file that includes it.
include "GoodsDialect.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/EnumAttr.td"

class Goods_Type<string name, string word, list<Trait> traits = []> : TypeDef<Goods_Dialect, name, traits> {
  let mnemonic = word;
}
class Goods_Attr<string name, string word, list<Trait> traits = []> : AttrDef<Goods_Dialect, name, traits> {
  let mnemonic = word;
}

def Goods_Grade : I32EnumAttr<"Grade", "a grade",
    [I32EnumAttrCase<"Plain", 0, "plain">, I32EnumAttrCase<"Fine", 3, "fine">]> {
  let cppNamespace = "::market::goods";
  let genSpecializedAttr = 0;
}
def Goods_GradeAttr : EnumAttr<Goods_Dialect, Goods_Grade, "grade">;

def Goods_RecipeAttr : Goods_Attr<"Recipe", "recipe"> {
  let parameters = (ins "::market::Formula":$formula);
  let hasCustomAssemblyFormat = 1;
}

def Goods_LabelAttr : Goods_Attr<"Label", "label"> {
  let parameters = (ins StringRefParameter<>:$brandName, OptionalParameter<"RecipeAttr">:$recipe,
                        DefaultValuedParameter<"::market::goods::Grade", "Grade::Plain">:$grade);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Goods_PriceAttr : Goods_Attr<"Price", "price"> {
  let parameters = (ins AttributeSelfTypeParameter<"">:$currency, "unsigned":$cents);
  let assemblyFormat = "`<` $cents `>`";
}

def Goods_Crate : Goods_Type<"Crate", "crate", [MemRefElementTypeInterface]> {
  let summary = "a crate";
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$content);
  let assemblyFormat = "`<` `[` $shape `]` `of` $content `>`";
}

def Goods_Pallet : Goods_Type<"Pallet", "pallet"> {
  let parameters = (ins ArrayRefParameter<"CrateType">:$crates, Goods_LabelAttr:$label);
  let assemblyFormat = "`<` `[` $crates `]` `,` $label `>`";
}

def Goods_Blend : Goods_Type<"Blend", "blend", [MemRefElementTypeInterface]> {
  let parameters = (ins "int64_t":$parts);
  let hasCustomAssemblyFormat = 1;
}

#endif
