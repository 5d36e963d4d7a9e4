"""Each piece of help that a finding of a driver, a conversion or one of MLIR's passes can give.

They are in one table so that none goes untested: `test/python/advice_cases` makes the mistake for each,
does what it says, and checks the result.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, unique

from ..events.records import Op, Step
from .finding import Finding, Severity, make_finding


class Advice(str):
    settings: tuple[str, ...] = ()
    """The fields of `GreedyConfig` and the keywords of drivers that it names."""


@unique
class Help(Enum):
    """A template. Call it with its fields. Each alternative in a line of help is a member."""

    def __call__(self, settings: Sequence[str] = (), **fields: object) -> Advice:
        advice = Advice(self.value.format(settings=" or ".join(settings), **fields))
        advice.settings = (*settings, *_SETTINGS.get(self, ()))
        return advice

    # What the greedy driver does unasked
    USE_THE_RESULT = (
        "give the result that you want a use that has effects, such as a return or a print, and declare the "
        "writes of ops that have them; only taking Pure off the last op still loses what writes to its inputs"
    )
    KEEP_CONSTANTS = "to leave them in place, use GreedyConfig(enable_constant_cse=False)"
    KEEP_BLOCKS = (
        "to keep the blocks apart, use "
        "GreedyConfig(region_simplification_level=GreedySimplifyRegionLevel.NORMAL)"
    )
    LIST_THE_ROOT = "use apply_op_patterns_greedily([op], patterns), which visits the ops that it is given"

    # Dominance
    SPARE_THE_NEW_OP = "leave the new op out of the replacement, with rewriter.replace_all_uses_except"
    USE_AN_EARLIER_VALUE = "use a value that is defined earlier, or decline this match"
    INSERT_BEFORE = "insert before '{op}': `with rewriter.insert_before(...):`"
    INSERT_AFTER = "insert after '{op}': `with rewriter.insert_after(...):`"
    INSERT_AT_START = "insert at the start of '{op}': `with rewriter.insert_at_start(block):`"
    DECLINE_THE_MATCH = "decline this match"
    DECLINE_THE_CONFLICT = "decline this match; do not move '{op}' past '{obstacle}'"

    # Other invalid IR
    LEAVE_VALID_IR = "each rewrite must leave valid IR"
    USE_A_CONVERSION = "to change types step by step, use a conversion"
    MEND_THE_PATTERN = "have the pattern make what the verifier asks for"
    REWRITE_IT_FIRST = (
        "MLIR's code does not expect this op as it is; rewrite the op first, in a run of its own"
    )
    LOWER_AROUND_IT_FIRST = (
        "MLIR's pattern does not expect the op that it matched as it is, or where it is; first rewrite that "
        "op or the one around it, in a run of its own"
    )
    OR_MAKE_IT_ILLEGAL = "or, if this '{op}' should have been converted too, make it illegal"
    CORRECT_THE_USE = "correct the use"
    OR_DECLARE_THE_SYMBOL = ", or declare the symbol after the run"
    ANNOUNCE_THE_CHANGE = (
        "make the change inside `with rewriter.modify_in_place(op):`, and replace uses with "
        "rewriter.replace_all_uses_with"
    )
    RUN_AGAIN = "this is a fault in MLIR; running the driver again picks up what it missed"

    # Loops
    RETURN_EARLY = "return before modify_in_place if the op is already as you want it"
    DECLINE_ITS_RESULT = "decline when the match already holds its result, such as an operand from '{op}'"
    DECLINE_THE_UPDATED = "decline when the op has already been updated"
    DECLINE_WHAT_IT_MAKES = "decline the ops that the pattern makes"
    OR_WALK = ", or use walk_and_apply_patterns to apply it once"
    CHOOSE_ONE_FORM = "choose one form and have the others decline it"
    OR_SEPARATE_RUNS = ", or apply the patterns in separate runs"
    YIELD_TO_THE_FOLDER = "decline what the folder would turn back"
    MEND_THE_FOLDER = "if the folder is yours, have fold() leave alone an op that it has already changed"
    OR_NO_GREEDY_FOLDING = ", or use GreedyConfig(enable_folding=False)"
    NO_FOLDING = (
        'turn folding off, with ConversionConfig(folding_mode="never") or GreedyConfig(enable_folding=False)'
    )
    BREAK_THE_CYCLE = "take the cycle out of the input"
    RAISE_THE_LIMIT = "if it is, raise {settings} in GreedyConfig"
    LEAVE_THE_WALK = "if it is, use the greedy driver, and raise max_num_rewrites in GreedyConfig"
    TRACE_IT = "trace=True shows each step"

    # Ops that a conversion cannot legalize
    ADD_A_SET = "add lathe.conversion_patterns(\"{set}\"{converter}), which has a pattern for '{op}'"
    ADD_A_PATTERN = "add a pattern for '{op}'"
    OR_MAKE_IT_LEGAL = 'or, if it may stay, use target.add_legal_op("{op}")'
    OR_MAKE_UNKNOWN_LEGAL = ", or target.mark_unknown_op_dynamically_legal(lambda op: True)"
    REPLACE_THE_ROOT = (
        "a pattern must replace, erase or update its root: use rewriter.replace_op(op, values), "
        "which also rewires the users"
    )
    REPLACE_THE_ILLEGAL = (
        "no update makes a '{op}' legal for this target: use rewriter.replace_op(op, values), "
        "which also rewires the users"
    )
    ADD_A_CONVERSION = (
        "add a conversion for that type; converter.add_conversion(lambda t: t), added first, keeps all types "
        "that have no other"
    )
    TAKE_SEVERAL_VALUES = (
        "an operand became several values or none, which that pattern cannot take; write one that can"
    )
    COVER_THE_CASE = "add a pattern for this case"
    OR_ACCEPT_THE_OP = ", or let the target accept this '{op}'"
    GIVE_A_REASON = 'to give a reason, return rewriter.no_match("...")'
    MAKE_A_LEGAL_ONE = "make the pattern produce a '{op}' that is legal"
    MAKE_ANOTHER_OP = "make the pattern produce another op than '{op}'"
    OR_ACCEPT_THIS_ONE = ", or let the target accept this one"
    ALLOW_RECURSION = "if it takes several rounds, give the pattern has_bounded_rewrite_recursion=True"
    ACCEPT_WHAT_IT_MAKES = (
        "MLIR's pattern does no more than this, so let the target accept the '{op}' that it leaves"
    )
    ASK_ONLY_THE_SIGNATURE = (
        "that pattern converts only the signature and the entry block: make '{op}' legal if "
        'converter.is_signature_legal(op.type), and leave its other blocks to the set "branch-types"'
    )
    MAKE_THE_TERMINATOR_LEGAL = (
        "mark it legal with target.add_legal_op(\"{op}\"), since it goes when its '{parent}' is converted"
    )
    OR_CONVERT_IN_STAGES = (
        "or first run a partial conversion with '{op}' illegal and "
        "target.mark_unknown_op_dynamically_legal(lambda op: True)"
    )
    MATERIALIZE_LEGAL_OPS = "build only legal ops in materializations"
    UPDATE_IT_TOO = (
        "have the pattern that changes its operands or its surroundings update this op too, "
        "inside `with rewriter.modify_in_place(...)`"
    )

    # Casts that stay
    CONVERT_THE_USER = "make the target reject '{op}' while it has old types, and add a pattern for it"
    READ_THE_ADAPTOR = (
        "in that pattern, read operands from the adaptor, as in adaptor.operands, and not from the op"
    )
    GIVE_THE_NEW_TYPE = "in that pattern, make a value of type {type}, which converter.convert_type gives"
    CONVERT_THE_REGION = "in that pattern, call rewriter.convert_region_types on the regions of '{op}'"
    REPLACE_EACH_RESULT = (
        "give each result that has uses a replacement, as in rewriter.replace_op(op, values)"
    )
    CONVERT_THE_PRODUCER = "convert '{op}' too, so that it gives {type}"
    CONVERT_THE_SIGNATURE = (
        "convert the signature of '{op}' too: make it legal only if converter.is_signature_legal(op.type), "
        "and its calls, returns and branches only if converter.is_legal(op), and add "
        'lathe.conversion_patterns("function-types", "call-types", "return-types", "branch-types", '
        "type_converter=converter)"
    )
    CONVERT_THE_BRANCHES = (
        "convert the branches to that block too: make them legal only if converter.is_legal(op), and add "
        'lathe.conversion_patterns("branch-types", type_converter=converter)'
    )
    CONVERT_THE_LOOP = (
        "convert '{op}' too: make it and its terminators legal only if converter.is_legal(op), and add "
        'lathe.conversion_patterns("scf-types", type_converter=converter)'
    )
    CONVERT_THE_ARGUMENTS = (
        "convert '{op}' too: make it legal only if converter.is_legal(op.regions), and add a pattern that "
        "calls rewriter.convert_region_types"
    )
    OR_MATERIALIZE = (
        "or build the cast with converter.add_{side}_materialization, and give the patterns that converter"
    )
    CONVERT_THE_REST = "convert '{op}' too, and then reconcile again"
    CONVERT_ONE_SIDE = (
        "convert whichever of '{producer}' and '{user}' has the old type, and then reconcile again"
    )
    WITH_A_SET = "lathe.conversion_patterns(\"{set}\") has a pattern for '{op}'"

    # MLIR's own passes
    REPORT_THE_PASS = "this is a fault of the pass: lathe-reduce makes a small case to report"
    DECLINE_WHAT_THEY_MADE = "have those patterns decline what they made"
    OR_RUN_UNWATCHED = "if the IR is meant to grow so much, run without --explain and --trace-html"
    RUN_THE_PASS_AGAIN = "run the pass again: if that never ends either, those patterns match what they made"
    RAISE_THE_OPTION = "if the pass has the option max-iterations, you can raise that instead"
    LOWER_IT_EARLIER = "lower '{op}' with an earlier pass"
    READ_THE_LOG = (
        "add --debug-only=dialect-conversion to learn the reasons, which MLIR gives only to its log"
    )
    FOR_LATHE_OPT = " (for lathe-opt: {options})"
    IN_A_PYTHON_PASS = " (in a Python pass that calls lathe.canonicalize)"


_SETTINGS = {
    Help.KEEP_CONSTANTS: ("enable_constant_cse",),
    Help.KEEP_BLOCKS: ("region_simplification_level",),
    Help.OR_NO_GREEDY_FOLDING: ("enable_folding",),
    Help.NO_FOLDING: ("enable_folding",),
    Help.LEAVE_THE_WALK: ("max_num_rewrites",),
    Help.TRACE_IT: ("trace",),
}


def join(first: str, *more: Advice) -> str:
    """One line of help. A piece that starts with a comma or a space continues the sentence before it."""
    return first + "".join(piece if piece[0] in ", " else f"; {piece}" for piece in more)


def advise(
    code: str,
    severity: Severity,
    summary: str,
    *,
    at: Op,
    help: Sequence[Advice],
    step: Step | None = None,
    notes: Iterable[str] = (),
) -> Finding:
    """`make_finding`, with help from the table."""
    finding = make_finding(code, severity, summary, at=at, help=join(*help), step=step, notes=notes)
    return replace(finding, settings=tuple(setting for piece in help for setting in piece.settings))
