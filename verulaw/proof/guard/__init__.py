"""The guard: an allow-list of ghost text, and an independent check that erasing it restores the original."""

from verulaw.proof.guard.policy import filter_annotations, find_violation

__all__ = ["filter_annotations", "find_violation"]
