"""Parse real Verus code, and check that each function is understood and prints back.

Usage: python benchmarks/parser.py PATH...    (directories of .rs files, or suites in JSON lines)
"""

import json
import sys
import time
from pathlib import Path

from verulaw.syntax import ParseError, format_node, list_functions, list_items, parse_expression, parse_file
from verulaw.syntax.terms import strip_grouping
from verulaw.syntax.views import RawItem


def read_sources(path):
    if path.is_dir():
        yield from ((str(file), file.read_bytes()) for file in sorted(path.rglob("*.rs")))
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        row = json.loads(line)
        texts = [row.get(key) for key in ("task", "reference", "original", "candidate")]
        texts += row.get("files", {}).values()
        yield from ((f"{path.name}:{number}", text.encode()) for text in texts if isinstance(text, str))


def reassemble_text(node, source):
    """Rebuild the text of `node` from its children's spans; it differs unless the spans nest in order."""
    parts, offset = [], node.start
    for child in node.children:
        if child.end > child.start:
            parts += [source[offset : child.start], reassemble_text(child, source)]
            offset = child.end
    return b"".join([*parts, source[offset : node.end]])


def find_parse_failures(tree, source):
    yield from (f"unread: {RawItem(item.node).tokens.text[:80]}" for item in list_items(tree) if item.node.text == "fn")
    for function in list_functions(tree):
        node, body = function.node, function.body
        if body.kind == "raw":
            yield f"{function.name}: {body.last_child.text}"
        elif not function.uses_attribute_syntax and reassemble_text(node, source) != source[node.start : node.end]:
            yield f"{function.name}: spans overlap"  # an attribute's clauses keep their spans, outside that order
        elif body and not body.find("fn", "item", "const", "datatype", "impl", "alias", "trait", "mod"):
            try:
                if strip_grouping(parse_expression(format_node(body))) != strip_grouping(body):
                    yield f"{function.name}: prints as something else"
            except ParseError as error:
                yield f"{function.name}: its print does not parse: {error}"


def main(paths):
    count = lines = failure_count = 0
    seconds = 0.0
    for name, source in (named_source for path in paths for named_source in read_sources(Path(path))):
        start = time.process_time()
        tree = parse_file(source)
        seconds += time.process_time() - start
        count += len(list_functions(tree))
        lines += source.count(b"\n")
        for failure in find_parse_failures(tree, source):
            failure_count += 1
            print(name, failure)
    print(f"{count} functions, {failure_count} faults, {lines / seconds:,.0f} lines a second")
    return failure_count


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
