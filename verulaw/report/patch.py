"""Findings as a patch file."""

import re
from pathlib import Path

from verulaw.report.findings import Findings

_FILE_HEADER = re.compile(r"\A--- (.*?)\t?\n\+\+\+ (.*?)\t?\n")


def format_git_patch(findings: Findings, base: Path) -> str:
    """With `diff --git` headers, `git apply` resolves paths from the repository root in any working directory."""
    return "".join(_FILE_HEADER.sub(r"diff --git \1 \2\n\g<0>", diff) for diff in findings.format_file_patches(base))
