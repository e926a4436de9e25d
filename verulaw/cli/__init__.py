"""The `verulaw` command."""

from verulaw.cli.group import main

__all__ = ["main"]
