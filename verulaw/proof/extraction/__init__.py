"""Extraction of annotations from a rewritten file, a single function or a fragment."""
