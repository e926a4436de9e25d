"""Contract inference: candidate clauses, their selection by execution, and implication checks."""
