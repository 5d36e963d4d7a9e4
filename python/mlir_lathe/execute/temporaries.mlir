// A list, for each thread, of the temporaries that the code itself does not free: see `temporaries.py`.

!node = !llvm.struct<(ptr, ptr)> // The node before it, and a block

llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)

llvm.mlir.global internal thread_local @lathe.newest() : !llvm.ptr {
  %null = llvm.mlir.zero : !llvm.ptr
  llvm.return %null : !llvm.ptr
}

llvm.func internal @lathe.mark() -> !llvm.ptr {
  %at = llvm.mlir.addressof @lathe.newest : !llvm.ptr
  %node = llvm.load %at : !llvm.ptr -> !llvm.ptr
  llvm.return %node : !llvm.ptr
}

// Like `malloc`.
llvm.func internal @lathe.keep(%size: i64) -> !llvm.ptr {
  %node_size = llvm.mlir.constant(16 : i64) : i64
  %at = llvm.mlir.addressof @lathe.newest : !llvm.ptr
  %older = llvm.load %at : !llvm.ptr -> !llvm.ptr
  %block = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  %node = llvm.call @malloc(%node_size) : (i64) -> !llvm.ptr
  %block_at = llvm.getelementptr %node[0, 1] : (!llvm.ptr) -> !llvm.ptr, !node
  llvm.store %older, %node : !llvm.ptr, !llvm.ptr
  llvm.store %block, %block_at : !llvm.ptr, !llvm.ptr
  llvm.store %node, %at : !llvm.ptr, !llvm.ptr
  llvm.return %block : !llvm.ptr
}

// Takes a block off the list, if it is there.
llvm.func internal @lathe.spare(%block: !llvm.ptr) {
  %null = llvm.mlir.zero : !llvm.ptr
  %newest = llvm.call @lathe.mark() : () -> !llvm.ptr
  llvm.br ^test(%newest : !llvm.ptr)
^test(%node: !llvm.ptr):
  %is_end = llvm.icmp "eq" %node, %null : !llvm.ptr
  llvm.cond_br %is_end, ^done, ^look
^look:
  %older = llvm.load %node : !llvm.ptr -> !llvm.ptr
  %block_at = llvm.getelementptr %node[0, 1] : (!llvm.ptr) -> !llvm.ptr, !node
  %kept = llvm.load %block_at : !llvm.ptr -> !llvm.ptr
  %is_it = llvm.icmp "eq" %kept, %block : !llvm.ptr
  llvm.cond_br %is_it, ^found, ^test(%older : !llvm.ptr)
^found:
  llvm.store %null, %block_at : !llvm.ptr, !llvm.ptr
  llvm.br ^done
^done:
  llvm.return
}

// Like `free`, for a block that may be on the list.
llvm.func internal @lathe.drop(%block: !llvm.ptr) {
  llvm.call @lathe.spare(%block) : (!llvm.ptr) -> ()
  llvm.call @free(%block) : (!llvm.ptr) -> ()
  llvm.return
}

// Frees all that has been kept since `%mark`.
llvm.func internal @lathe.release(%mark: !llvm.ptr) {
  %at = llvm.mlir.addressof @lathe.newest : !llvm.ptr
  %newest = llvm.load %at : !llvm.ptr -> !llvm.ptr
  llvm.store %mark, %at : !llvm.ptr, !llvm.ptr
  llvm.br ^test(%newest : !llvm.ptr)
^test(%node: !llvm.ptr):
  %is_end = llvm.icmp "eq" %node, %mark : !llvm.ptr
  llvm.cond_br %is_end, ^done, ^free
^free:
  %older = llvm.load %node : !llvm.ptr -> !llvm.ptr
  %block_at = llvm.getelementptr %node[0, 1] : (!llvm.ptr) -> !llvm.ptr, !node
  %block = llvm.load %block_at : !llvm.ptr -> !llvm.ptr
  llvm.call @free(%block) : (!llvm.ptr) -> ()
  llvm.call @free(%node) : (!llvm.ptr) -> ()
  llvm.br ^test(%older : !llvm.ptr)
^done:
  llvm.return
}
