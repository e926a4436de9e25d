"""A prover for nonlinear integer arithmetic, whose result is the lemma instances that make a goal linear."""
