"""Induction: schemes, proofs by induction, and the discovery of lemmas that need one."""
