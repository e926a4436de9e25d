"""Invariant templates. Each module defines `TEMPLATE` and `generate_candidates(loop)`; `registry` orders them."""
