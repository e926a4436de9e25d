"""`verulaw simplify` and `verulaw stabilize`: rewrite the proofs that exist."""
