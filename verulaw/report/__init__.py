"""The findings of a run, and their output formats."""
