"""The meaning of ops as solver terms, and proofs that one program refines another."""
