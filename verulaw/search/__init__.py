"""The proof search: `crate_prover` schedules the targets, and `target_search` is the algorithm for one."""
