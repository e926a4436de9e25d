"""Writes Verus proofs, and accepts only what Verus discharges. The Python API is `verulaw.api`."""
