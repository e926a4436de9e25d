"""Rules that yield proof steps for the candidate invariants of a loop; `registry` gives each its id."""
