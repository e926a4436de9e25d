"""Measure the prover on suites of tasks."""
