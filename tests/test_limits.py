"""Budgets are fields of `LIMITS`, and no clock decides which candidates exist."""

import re
from pathlib import Path

import verulaw
from verulaw.limits import Limits

ROOT = Path(verulaw.__file__).parent
SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}
NUMERIC_CONSTANT = re.compile(r"^([A-Z_, ]+)(?:: \w+)? = \(?-?\d[\d_.,() *<+/-]*(?:#.*)?$", re.MULTILINE)
BUDGET_WORDS = {"MAX", "MIN", "LIMIT", "COUNT", "SECONDS", "TIMEOUT", "TOKENS", "STEPS", "DEPTH", "SIZE", "FUEL"}
PRESENTATION_PACKAGES = ("cli/", "report/", "store/", "web/")  # page sizes and refresh rates belong to their displays
FORMAT_FACTS = {"_DECIMAL_LIMIT", "_MAX_SHIFT", "CONTEXT_LINE_COUNT", "MAX_WIDTH", "_MAX_QUOTE_LENGTH", "MAX_SECONDS"}
RULE_PACKAGES = ("analysis/", "generators/", "interpreter/", "logic/", "proof/", "semantics/")
# The model's requests and the refuter schedule their work, and the rule context measures each rule's time.
CLOCK_READERS = ("generators/llm/", "generators/refuter.py", "generators/rule_context.py")


def test_no_budget_is_a_module_constant():
    budgets = [
        f"{path}: {name}"
        for path, source in SOURCES.items()
        if not path.startswith(PRESENTATION_PACKAGES)
        for names in NUMERIC_CONSTANT.findall(source)
        for name in names.split(", ")
        if name not in FORMAT_FACTS and BUDGET_WORDS & set(name.split("_"))
    ]
    assert budgets == []


def test_every_limit_is_read():
    read_fields = {field for source in SOURCES.values() for field in re.findall(r"LIMITS\.(\w+)", source)}
    assert read_fields == set(Limits.__annotations__)


def test_rules_read_no_clock():
    clock = re.compile(r"^(import|from) (time|datetime)\b|anyio\.(current_|move_on_|fail_)", re.MULTILINE)
    rule_paths = [path for path in SOURCES if path.startswith(RULE_PACKAGES) and not path.startswith(CLOCK_READERS)]
    assert [path for path in rule_paths if clock.search(SOURCES[path])] == []
