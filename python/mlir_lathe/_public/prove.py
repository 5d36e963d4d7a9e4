from ..prove.api import prove_refinement, prove_rule, prove_rules
from ..prove.proof import Counterexample, Proof

__all__ = ["Counterexample", "Proof", "prove_refinement", "prove_rule", "prove_rules"]
