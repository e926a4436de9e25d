"""Term manipulation shared by invariants, tactics and contracts: normal form, coercion, unfolding and triggers."""
