import mlir_lathe as lathe


@lathe.register_pass("forbid", op="func.func")
def forbid(op, names: list[str]):
    for inner in op.entry_block:
        if inner.name in names:
            raise lathe.PassError(f"'{inner.name}' is forbidden", inner)


@lathe.register_pass("divide", op="func.func")
def divide(op, by: int = 0):
    return 1 / by
