"""Candidate invariants and measures for loops, with the proof steps that they usually need."""
