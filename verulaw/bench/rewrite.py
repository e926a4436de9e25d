"""Rewrite a task's executable code without changing its semantics, to test whether a proof depends on the syntax.

The edits of one pass do not overlap, and the text is parsed again before the next pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from verulaw.bench.tasks import Task
from verulaw.errors import BadInput
from verulaw.logic.formulas import CONVERSES
from verulaw.project.crate import Crate
from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.ghost import strip_semicolon
from verulaw.syntax import Function, Loop, Node, ParseError
from verulaw.syntax.tokens import Tokens
from verulaw.syntax.views import Assignment, Binary, Call, If, Let, Parameter, Range

EDIT_PROBABILITY = 0.5  # of each single change, so that a task gets a mixture

_NAME_STEMS = "acc at cell cur edge elem got item lim mark pos slot spot walk".split()
_SKIPPED_KINDS = ("assert", "assert_all", "clause", "quant", "closure", "macro", "attributed")
_PURE_KINDS = ("lit", "name", "binary", "index", "field", "cast", "type", "paren", "unary")


class _Rewriter:
    """The passes over one function. Each public method yields the edits of one pass."""

    def __init__(self, crate: Crate, function: Function, random: Random, used_names: set[str]) -> None:
        self._crate, self._function, self._random, self._used_names = crate, function, random, used_names
        self._source = crate.files[function.file]

    def _get_text(self, node: Node) -> str:
        return self._source[node.start : node.end].decode()

    def _negate_condition(self, condition: Node) -> str:
        text = self._get_text(condition)
        return f"!{text}" if condition.kind == "paren" else f"!({text})"

    def _replace_span(self, start: int, end: int, text: str) -> Edit:
        return Edit(self._function.file, start, end, text)

    def _replace_node(self, node: Node, text: str) -> Edit:
        return self._replace_span(node.start, node.end, text)

    def _insert_text(self, offset: int, text: str) -> Edit:
        return self._replace_span(offset, offset, text)

    def _get_newline(self, node: Node, extra_depth: int = 0) -> str:
        """Return a line break with the indentation of the line of `node`."""
        line = self._source[self._source.rfind(b"\n", 0, node.start) + 1 : node.start]
        return "\n" + line[: len(line) - len(line.lstrip())].decode() + "    " * extra_depth

    def _reserve_fresh_name(self) -> str:
        while True:
            name = f"{self._random.choice(_NAME_STEMS)}_{self._random.randrange(10 + len(self._used_names))}"
            if name not in self._used_names:
                self._used_names.add(name)
                return name

    def _should_edit(self) -> bool:
        return self._random.random() < EDIT_PROBABILITY

    def _find_executable_nodes(self, kind: str) -> Iterator[Node]:
        stack = [self._function.body] if self._function.mode == "exec" else []
        while stack:
            node = stack.pop()
            is_ghost = node.kind in ("block", "let") and node.text in ("proof", "ghost", "tracked")
            is_ghost_wrapper = node.kind == "call" and Call(node).callee.text in ("Ghost", "Tracked")
            if node.kind not in _SKIPPED_KINDS and not is_ghost and not is_ghost_wrapper:
                if node.kind == kind:
                    yield node
                stack.extend(reversed(node.children))

    def _find_loops(self) -> Iterator[tuple[tuple[Node, ...], Node, Loop]]:
        """Yield each loop that is a statement, after the statements of its block and its own statement."""
        for block in self._find_executable_nodes("block"):
            for statement in block.children:
                if (expression := strip_semicolon(statement)).kind == "loop":
                    yield block.children, statement, Loop(expression)

    def _is_constant(self, term: Node) -> bool:
        """Return whether `term` has no side effects and mentions no variable that the function can modify."""
        function = self._function
        mutable_names = {binding.text for node in function.node.find("modified") for binding in node.find("bind")}
        declarations: list[Parameter | Let] = [
            *map(Parameter, function.parameters),
            *map(Let, function.body.find("let")),
        ]
        for declaration in declarations:
            if "mut" in self._get_text(declaration.node):
                mutable_names |= {binding.text for binding in declaration.pattern.find("bind")} | {"self"}
        return _is_pure(term) and mutable_names.isdisjoint(name.text for name in term.find("name"))

    def convert_while_to_for(self) -> Iterator[Edit]:
        """`let mut i = a; while i < b { ..; i += 1; }` to `for i in a..b { .. }`."""
        for siblings, statement, loop in self._find_loops():
            head, body, index = loop.head, loop.body.children, siblings.index(statement)
            if loop.keyword != "while" or loop.clauses.children or loop.label or not body:
                continue
            if (head.kind, head.text) != ("binary", "<") or not index or siblings[index - 1].kind != "let":
                continue
            counter, upper_bound, declaration = Binary(head).left, Binary(head).right, Let(siblings[index - 1])
            name = self._get_text(counter)
            increment = self._get_text(strip_semicolon(body[-1])).replace(" ", "")
            if (
                self._get_text(declaration.pattern) == f"mut {name}"
                and increment in (f"{name}+=1", f"{name}={name}+1")
                and declaration.value.kind in ("lit", "name")
                and self._is_constant(upper_bound)
                and not any(_may_disturb_counter(node, counter) for step in body[:-1] for node in step.walk())
                and not any(node == counter for later in siblings[index + 1 :] for node in later.walk())
                and self._should_edit()
            ):
                header = f"for {name} in {self._get_text(declaration.value)}..{self._get_text(upper_bound)}"
                yield self._replace_span(declaration.node.start, head.end, header)
                yield self._replace_span(body[-2].end if body[1:] else body[-1].start, body[-1].end, "")

    def convert_while_to_loop(self) -> Iterator[Edit]:
        """`while c { .. }` to `loop { if !(c) { break; } .. }`."""
        for _, statement, loop in self._find_loops():
            is_plain = not (loop.clauses.children or loop.label or loop.head.find("iflet"))
            if loop.keyword == "while" and is_plain and self._should_edit():
                newline = self._get_newline(statement, 1)
                exit_test = f"{newline}if {self._negate_condition(loop.head)} {{{newline}    break;{newline}}}"
                yield self._replace_span(loop.node.start, loop.head.end, "loop")
                yield self._insert_text(loop.body.start + 1, exit_test)

    def convert_for_to_while(self) -> Iterator[Edit]:
        """`for i in a..b { .. }` to a `while` loop with a counter."""
        for siblings, statement, loop in self._find_loops():
            head, name, body = loop.head, loop.pattern.text, loop.body.children
            if (head.kind, head.text, loop.pattern.kind) != ("range", "..", "bind") or not all(head.children):
                continue
            outside = (head, *siblings[siblings.index(statement) + 1 :])
            if (
                loop.clauses.children
                or loop.iterator
                or loop.label
                or any(node.text == name for root in outside for node in root.find("name"))
                or any(
                    node == loop.pattern or (node.kind, node.text) == ("jump", "continue") for node in loop.body.walk()
                )
                or not self._should_edit()
            ):
                continue
            bounds, newline = Range(head), self._get_newline(statement)
            header = f"let mut {name} = {self._get_text(bounds.lower)};{newline}"
            upper_text = self._get_text(bounds.upper)
            if not self._is_constant(bounds.upper) or bounds.upper.find("cast"):
                upper_name = self._reserve_fresh_name()
                header, upper_text = f"{header}let {upper_name} = {upper_text};{newline}", upper_name
            yield self._replace_span(loop.node.start, head.end, f"{header}while {name} < {upper_text}")
            body_end = body[-1].end if body else loop.body.start + 1
            semicolon = "" if self._source[body_end - 1] in b";{}" else ";"
            yield self._insert_text(body_end, f"{semicolon}{newline}    {name} += 1;")

    def mirror_comparisons(self) -> Iterator[Edit]:
        """`a < b` to `b > a`."""
        for binary in map(Binary, self._find_executable_nodes("binary")):
            are_operands_simple = all(
                _is_pure(operand) and not any(n.text in CONVERSES or n.kind == "cast" for n in operand.walk())
                for operand in (binary.left, binary.right)
            )
            if (mirrored := CONVERSES.get(binary.operator)) and are_operands_simple and self._should_edit():
                text = f"{self._get_text(binary.right)} {mirrored} {self._get_text(binary.left)}"
                yield self._replace_node(binary.node, text)

    def swap_branches(self) -> Iterator[Edit]:
        edited_until = 0
        for node in self._find_executable_nodes("if"):
            condition, then_branch, else_branch = node.children
            is_swappable = node.start >= edited_until and else_branch.kind == "block" and not condition.find("iflet")
            if is_swappable and self._should_edit():
                edited_until = node.end
                yield self._replace_node(condition, self._negate_condition(condition))
                yield self._replace_node(then_branch, self._get_text(else_branch))
                yield self._replace_node(else_branch, self._get_text(then_branch))

    def toggle_compound_assignments(self) -> Iterator[Edit]:
        """`x += e` to `x = x + e`, and the reverse."""
        for node in self._find_executable_nodes("assign"):
            target, value = node.children
            if target.kind != "name" or not _is_pure(value) or not self._should_edit():
                continue
            if node.text in ("+=", "-=", "*="):
                operand = f"({self._get_text(value)})" if value.kind == "binary" else self._get_text(value)
                yield self._replace_node(node, f"{target.text} = {target.text} {node.text[0]} {operand}")
            elif node.text == "=" and value.kind == "binary" and value.text in "+-*" and Binary(value).left == target:
                yield self._replace_node(node, f"{target.text} {value.text}= {self._get_text(Binary(value).right)}")

    def add_temporaries(self) -> Iterator[Edit]:
        for statement in (child for block in self._find_executable_nodes("block") for child in block.children):
            match node := strip_semicolon(statement):
                case Node("if"):
                    operand = If(node).condition
                case Node("assign"):
                    operand = Assignment(node).value
                case Node("method", "push" | "set", (*_, operand)) if all(map(_is_pure, node.children)):
                    pass
                case _:
                    continue
            if operand.kind in ("binary", "index", "cast") and _is_pure(operand) and self._should_edit():
                name, newline = self._reserve_fresh_name(), self._get_newline(statement)
                yield self._insert_text(statement.start, f"let {name} = {self._get_text(operand)};{newline}")
                yield self._replace_node(operand, name)

    def add_dead_code(self) -> Iterator[Edit]:
        """Add unused variables and unreachable statements."""
        for _, statement, loop in self._find_loops():
            newline, name = self._get_newline(statement), self._reserve_fresh_name()
            if self._should_edit():
                step = self._random.choice([f"{name} = !{name};", f"if false {{ {name} = true; }}", f"{name} = true;"])
                yield self._insert_text(statement.start, f"let mut {name}: bool = false;{newline}")
                yield self._insert_text(loop.body.start + 1, self._get_newline(statement, 1) + step)
            elif self._should_edit():
                yield self._insert_text(statement.start, f"let {name}: u8 = {self._random.randrange(2, 100)};{newline}")

    def rename_variables(self) -> Iterator[Edit]:
        """Rename every parameter, local and bound variable."""
        node = self._function.node
        tokens = Tokens(self._source[node.start : node.end])
        fixed_names = {"self", *(item.node.text for _, item in self._crate.items)}
        fixed_names |= {field.text for field in node.find("init")} | {Call(c).callee.text for c in node.find("call")}
        string_literals = " ".join(text for text in tokens.texts if text.endswith('"'))
        new_names = {
            name: self._reserve_fresh_name()
            for name in sorted({binding.text for binding in node.find("bind")} - fixed_names)
            if name[0].islower() and f"{{{name}" not in string_literals
        }
        type_offsets = {type_.start for type_ in node.find("type")}
        for index, word in enumerate(tokens.texts):
            start, previous = node.start + tokens.starts[index], "".join(tokens.texts[max(0, index - 2) : index])
            is_member = (previous.endswith(".") and previous != "..") or previous in ("::", "->")
            is_variable = word in new_names and not is_member and start not in type_offsets
            if is_variable and tokens.ops[index + 1] not in ("::", "!"):
                yield self._replace_span(start, node.start + tokens.ends[index], new_names[word])


def _may_disturb_counter(node: Node, counter: Node) -> bool:
    """Return whether `node` can skip the increment of `counter`, modify it or shadow it."""
    if node.kind == "assign":
        return Assignment(node).target == counter
    return node.text in ("continue", "&mut") or (node.kind == "bind" and node.text == counter.text)


def _is_pure(term: Node) -> bool:
    return all(node.kind in _PURE_KINDS or (node.kind, node.text) == ("method", "len") for node in term.walk())


_PASSES: list[Callable[[_Rewriter], Iterator[Edit]]] = [
    _Rewriter.convert_for_to_while,
    _Rewriter.convert_while_to_for,
    _Rewriter.mirror_comparisons,
    _Rewriter.convert_while_to_loop,
    _Rewriter.swap_branches,
    _Rewriter.toggle_compound_assignments,
    _Rewriter.add_temporaries,
    _Rewriter.add_dead_code,
    _Rewriter.rename_variables,
]


def rewrite_task(task: Task, seed: int) -> Task:
    """Deterministic in `task` and `seed`. A task that does not parse is returned as it is, for the prover to report."""
    random, files = Random(f"{seed} {task.id}"), dict(task.files)
    try:
        crate = build_memory_crate(files, task.root)
        used_names = {word for file in crate.modules for word in Tokens(files[file]).texts}
        for run_pass in _PASSES:
            functions = [f for f in crate.functions if f.body.kind == "block" and not get_unchecked_reason(crate, f)]
            if edits := [edit for f in functions for edit in run_pass(_Rewriter(crate, f, random, used_names))]:
                files |= EditedFiles(files, edits).files
                crate = build_memory_crate(files, task.root)
    except (BadInput, ParseError):
        return task
    return replace(task, files=files)
