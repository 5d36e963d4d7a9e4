include "goods/GoodsTypes.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/CallInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Shop_Dialect : Dialect {
  let name = "shop";
  let cppNamespace = "::market::shop";
}

class Shop_Op<string word, list<Trait> traits = []> : Op<Shop_Dialect, word, traits>;

def Shop_AddOp : Shop_Op<"add", [Pure, Commutative, SameOperandsAndResultType]> {
  let summary = "Adds two numbers";
  let arguments = (ins SignlessIntegerLike:$lhs, SignlessIntegerLike:$rhs);
  let results = (outs SignlessIntegerLike:$sum);
  let assemblyFormat = "operands attr-dict `:` type($sum)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Shop_SellOp : Shop_Op<"sell", [Pure]> {
  let arguments = (ins Goods_Crate:$crate, Goods_GradeAttr:$grade,
                       ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<9>]>:$from,
                       DefaultValuedAttr<F32Attr, "0.5f">:$margin,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{1, 2}">:$days,
                       DefaultValuedAttr<I64Attr, "usualDelay()">:$delay,
                       OptionalAttr<Goods_LabelAttr>:$label, UnitAttr:$urgent);
  let results = (outs Index);
  let assemblyFormat = [{
    $grade $crate `from` $from (`label` $label^)? (`urgent` $urgent^)? attr-dict `:` type($crate)
  }];
}

def Shop_CheckOp : Shop_Op<"check"> {
  let arguments = (ins Optional<StaticShapeTensorOf<[F32, UI8]>>:$fixed,
                       Optional<TensorRankOf<[Complex<F32>], [1, 2]>>:$flat,
                       Optional<Type<And<[AnyInteger.predicate, Neg<CPred<"isOdd($_self)">>]>, "even">>:$even,
                       OptionalAttr<ConfinedAttr<I64ArrayAttr, [ArrayMinCount<2>]>>:$sizes,
                       OptionalAttr<TypeAttrOf<AnyFloat>>:$kind);
  let traits = [AttrSizedOperandSegments];
}

def Shop_AllocOp : Shop_Op<"alloc"> {
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$buffer);
}
def Shop_PeekOp : Shop_Op<"peek"> {
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer);
  let results = (outs I32);
}
def Till : Resource<"Till">;
def Shop_RingOp : Shop_Op<"ring", [MemoryEffects<[MemWrite<Till>]>]> {
  let results = (outs I32);
}
def Shop_MaybeOp : Shop_Op<"maybe", [RecursiveMemoryEffects, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let results = (outs I32);
}
def Shop_RiskOp : Shop_Op<"risk", [NoMemoryEffect, DeclareOpInterfaceMethods<ConditionallySpeculatable>]> {
  let results = (outs I32);
}

def Shop_YieldOp : Shop_Op<"yield", [Pure, Terminator, ParentOneOf<["ShiftOp", "::mlir::func::FuncOp"]>]> {
  let assemblyFormat = "attr-dict";
}
def Shop_ShiftOp : Shop_Op<"shift", [SingleBlockImplicitTerminator<"YieldOp">]> {
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict";
}
def Shop_GoOp : Shop_Op<"go", [Terminator]> {
  let successors = (successor VariadicSuccessor<AnySuccessor>:$places);
  let assemblyFormat = "$places attr-dict";
}

def Shop_FuncOp : Shop_Op<"func", [FunctionOpInterface, IsolatedFromAbove]> {
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type);
  let regions = (region AnyRegion:$body);
  let hasCustomAssemblyFormat = 1;
}

def Shop_ZipOp : Shop_Op<"zip", [SameVariadicOperandSize, SameVariadicResultSize]> {
  let arguments = (ins Variadic<I32>:$left, Index:$middle, Variadic<I32>:$right);
  let results = (outs Variadic<I32>:$firsts, Variadic<I32>:$seconds);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}
def Shop_BatchOp : Shop_Op<"batch"> {
  let arguments = (ins VariadicOfVariadic<AnyType, "counts">:$groups, DenseI32ArrayAttr:$counts);
  let assemblyFormat = "$groups attr-dict `:` type($groups)";
}
def Shop_CountOp : Shop_Op<"count", [AttrSizedOperandSegments]> {
  let arguments = (ins I32:$first, Variadic<I32>:$results);
}
def Shop_PickOp : Shop_Op<"pick"> {
  let arguments = (ins Variadic<Index>:$dynamic, DenseI64ArrayAttr:$fixed);
  let assemblyFormat = "custom<DynamicIndexList>($dynamic, $fixed) attr-dict";
}
def Shop_StackOp : Shop_Op<"stack"> {
  let arguments = (ins Variadic<AnyType>:$dynamic, DenseI64ArrayAttr:$fixed, DenseBoolArrayAttr:$scalable);
  let assemblyFormat = "custom<DynamicIndexList>($dynamic, $fixed, $scalable, type($dynamic)) attr-dict";
}
def Shop_SplitOp : Shop_Op<"split"> {
  let arguments = (ins Variadic<Index>:$dynamic, DenseI64ArrayAttr:$fixed);
  let assemblyFormat = [{
    `into` custom<DynamicIndexList>($dynamic, $fixed, "{}", "::mlir::AsmParser::Delimiter::Paren") attr-dict
  }];
}
def Shop_TuneOp : Shop_Op<"tune"> {
  let arguments = (ins I32Prop:$level, DefaultValuedProp<StringProp, "\"off\"">:$mode, UnitProp:$loud,
                       IntArrayProp<I64Prop>:$steps);
  let assemblyFormat = "$level $steps (`loud` $loud^)? prop-dict attr-dict";
}

def Shop_HalveOp : Shop_Op<"halve", [Pure, DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let arguments = (ins AnyInteger:$whole, I64Attr:$times);
  let results = (outs AnyInteger:$half);
  let assemblyFormat = "$whole custom<Fraction>($times) attr-dict `:` type($whole)";
}
def Shop_HaggleOp : Shop_Op<"haggle-over"> {
  let arguments = (ins Goods_RecipeAttr:$recipe);
  let hasCustomAssemblyFormat = 1;
}
