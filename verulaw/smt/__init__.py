"""Queries about the subsets of a pool of annotations, answered by an incremental Z3 session."""
