"""Conjectures found by enumerating well-typed terms and comparing their values on sampled states."""
