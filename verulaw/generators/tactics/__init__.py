"""Proof steps for failed obligations.

`obligations` maps failures to claims at insertion points. `proof_tree` extends a proof of each over several rounds, by
`splitting` the claim and running the tactics in `builtin` on the subgoals. `search` orders the attempts.
"""
