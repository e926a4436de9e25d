"""Evaluation of `cfg` predicates: which items and attributes a Verus run sees."""

import re
from collections.abc import Iterable, Iterator, Sequence

from verulaw.syntax import Item, Node, ParseError, list_items, parse_expression
from verulaw.syntax.attributes import Attribute, get_attribute_texts, parse_attribute
from verulaw.syntax.views import Call
from verus_runner.flags import parse_options

_ALWAYS_SET = ("true", "verus_keep_ghost", "verus_keep_ghost_body", "verus_only")
# These options depend on the machine that runs Verus, which may be a container.
_MACHINE_OPTION = re.compile(r"target_\w+|debug_assertions|overflow_checks|panic|unix")


class Configuration:
    """The options set by the `--cfg` arguments in `flags`. If `flags` is None, the enabled features are unknown."""

    def __init__(self, flags: Sequence[str] | None) -> None:
        values = [value.replace(" ", "") for _, value in parse_options(flags or (), ["--cfg"]) if value]
        self._options = {*_ALWAYS_SET, *values, *(["test"] if "--test" in (flags or ()) else [])}
        self._is_complete = flags is not None

    def evaluate_predicate(self, predicate: Node) -> bool | None:
        """Return the value of `predicate`, or None if it depends on an unknown option."""
        if predicate.kind == "call":
            operator = Call(predicate).callee.text
            values = [self.evaluate_predicate(part) for part in Call(predicate).arguments]
            absorbing = operator != "all"
            value = absorbing if absorbing in values else None if None in values else not absorbing
            return value if operator != "not" or value is None else not value
        option = "=".join(child.text for child in predicate.children) or predicate.text
        if option in self._options:
            return True
        is_unknown = _MACHINE_OPTION.fullmatch(option.partition("=")[0]) or (not self._is_complete and option != "test")
        return None if is_unknown else False

    def _is_false(self, predicate: str) -> bool:
        try:
            return self.evaluate_predicate(parse_expression(predicate.rstrip(", "))) is False
        except ParseError:
            return False  # Verus reports the malformed predicate

    def expand_attributes(self, texts: Iterable[str]) -> list[Attribute]:
        """Parse the attribute `texts`, omitting those under a `cfg_attr` whose predicate is false."""
        attributes = (attribute for text in texts for attribute in parse_attribute(text))
        return [attribute for attribute in attributes if not any(map(self._is_false, attribute.conditions))]

    def find_exclusion(self, texts: Iterable[str]) -> str | None:
        """Return the first of the attribute `texts` that certainly excludes its item."""
        for text in texts:
            for attribute in self.expand_attributes([text]):
                applies = all(self._is_false(f"not({condition})") for condition in attribute.conditions)
                if attribute.path == "cfg" and applies and self._is_false(attribute.arguments):
                    return text
        return None

    def select_items(self, tree: Node, module: tuple[str, ...]) -> Iterator[Item]:
        """Yield the items of the file `tree` that no `cfg` certainly excludes."""
        excluded_end = 0
        for item in list_items(tree, module):
            if item.node.start < excluded_end:
                continue
            if self.find_exclusion(get_attribute_texts(item.node)):
                excluded_end = item.node.end
            else:
                yield item
