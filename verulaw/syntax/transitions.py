"""The contract that a state machine's macro gives an `#[inductive]` lemma.

The preconditions only guide the search. They omit the contents of a `match` and what follows an unknown statement,
so they are never evidence for a counterexample.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

from verulaw.limits import LIMITS
from verulaw.syntax.attributes import read_attributes
from verulaw.syntax.function import Function, get_members
from verulaw.syntax.items import Parser
from verulaw.syntax.state_machines import get_inductive_transition
from verulaw.syntax.terms import build_term, get_bound_names, make_name, substitute_names
from verulaw.syntax.tree import NONE, Node, ParseError
from verulaw.syntax.views import RawItem

# For each form of a sharded element: when the field $0 contains it, and the field without it and with it.
_SHARD_TERMS = {
    "map": ("$0.contains_key($1)", "$0.remove($1)", "$0.insert($1, $2)"),
    "option": ("$0.is_some()", "None", "Some($2)"),
    "set": ("$0.contains($1)", "$0.remove($1)", "$0.insert($1)"),
    "count": ("$0 >= $1", "$0 - $1", "$0 + $1"),
    "bool": ("$0", "false", "true"),
}
_TRANSITION = re.compile(r"(init|transition|readonly|property)! ?[({\[](\w+)")
_FIELD_NAME = re.compile(r"\bpub (\w+):")
_SHARD_STATEMENTS = ("have", "remove", "add", "guard", "withdraw", "deposit")


@dataclass(frozen=True)
class _Path:
    """The state after some statements of a transition."""

    variables: Mapping[str, Node]
    conditions: tuple[Node, ...] = ()
    fields: Mapping[str, Node] = field(default_factory=dict)  # the updated fields; NONE for an unknown value

    def get_field(self, name: str) -> Node:
        return self.fields.get(name, _make_field("pre", name))

    def guard_fact(self, fact: Node) -> Node:
        for condition in reversed(self.conditions):
            fact = build_term("$0 ==> $1", condition, fact)
        return fact


class _TransitionReader(Parser):
    def __init__(self, text: str, field_tokens: str) -> None:
        super().__init__(text.encode())
        self._field_tokens = field_tokens
        self.parameters: list[Node] = []
        self.facts: list[Node] = []
        self._path_count = 1

    def read_transition(self, arguments: Sequence[str]) -> None:
        """Read `transition! { name(parameters) { statements } }` into `facts`."""
        self.skip_to("{")
        self.take()
        self.skip_to("(")
        self.take()
        self.parameters = self.parse_separated(self.parse_parameter, ")")
        parameters = [name for part in self.parameters for name in get_bound_names(part)]
        paths = self._read_block(_Path(dict(zip(parameters, map(make_name, arguments), strict=False))))
        for name in _FIELD_NAME.findall(self._field_tokens):
            is_uniform = all(name not in path.fields for path in paths)
            for path in [_Path({})] if is_uniform else paths:
                if value := path.get_field(name):
                    self.facts.append(path.guard_fact(build_term("$0 == $1", _make_field("post", name), value)))

    def _read_block(self, outer: _Path) -> list[_Path]:
        self.expect("{")
        paths = [outer]
        while not self.accept("}"):
            start_index, successors = self.position, []
            for path in paths:
                self.position = start_index
                successors += self._read_statement(path)
            paths = successors
        return [replace(path, variables=outer.variables) for path in paths]

    def _read_statement(self, path: _Path) -> list[_Path]:
        if self.accept("if"):
            return self._read_branches(path)
        if self.accept("match"):  # its conditions are not read, and the fields that it writes become unknown
            self.skip_to("{")
            tokens = pairwise(self.texts[self.position : self.closing_index[self.position]])
            self.skip()
            self.accept(";")
            written = {name: NONE for word, name in tokens if word in ("update", "init", *_SHARD_STATEMENTS)}
            return [replace(path, fields={**path.fields, **written})]
        keyword = self.take()
        if keyword in ("let", "birds_eye") or (keyword in ("require", "assert") and self.op == "let"):
            self.accept("let")
            pattern = self.parse_pattern(keyword in ("require", "assert"))
            if self.accept(":"):
                self.parse_type()
            self.expect("=")
            path = self._bind_pattern(path, pattern, self._read_term(path))
        elif keyword in ("require", "assert"):
            self.facts.append(path.guard_fact(self._read_term(path)))
        elif keyword in ("update", "init"):
            name = self.expect_word()
            path = replace(path, fields={**path.fields, name: self._read_term(path) if self.accept("=") else NONE})
        elif keyword in _SHARD_STATEMENTS:
            path = self._read_shard_statement(keyword, path)
        else:
            raise self.make_error("a known transition statement")
        self.skip_to(";")
        self.take()
        return [path]

    def _read_branches(self, path: _Path) -> list[_Path]:
        self._path_count += 1
        if self._path_count > LIMITS.max_transition_paths:
            raise self.make_error(f"at most {LIMITS.max_transition_paths} paths")
        condition = self._read_term(path, allow_structs=False)
        if condition.kind == "iflet":
            condition = Node("matches", "", condition.children[::-1])
        paths = self._read_block(replace(path, conditions=(*path.conditions, condition)))
        otherwise = replace(path, conditions=(*path.conditions, build_term("!$0", condition)))
        if not self.accept("else"):
            return [*paths, otherwise]
        return paths + (self._read_branches(otherwise) if self.accept("if") else self._read_block(otherwise))

    def _read_shard_statement(self, keyword: str, path: _Path) -> _Path:
        name = self.expect_word()
        self.take()
        shape, key, value, pattern, current = "", NONE, NONE, NONE, path.get_field(name)
        if opening := self.accept("[", "Some"):
            shape = "map" if opening == "[" else "option"
            key = self._read_term(path) if shape == "map" else NONE
            self.expect("=>" if key else "(")
            pattern, value = (self.parse_pattern(True), NONE) if self.accept("let") else (NONE, self._read_term(path))
            self.expect("]" if key else ")")
        elif self.accept("true"):
            shape = "bool"
        elif self.accept("set") or self.op == "{":
            self.expect("{")
            shape, key = "set", self._read_term(path)
            self.expect("}")
        elif f"#[sharding(count)]pub {name}:" in self._field_tokens:
            shape, key = "count", self._read_term(path)
        is_addition, is_read_only = keyword in ("add", "deposit"), keyword in ("have", "guard")
        if not shape or not current:
            return path if is_read_only else replace(path, fields={**path.fields, name: NONE})
        contained, removed, added = (build_term(template, current, key, value) for template in _SHARD_TERMS[shape])
        if not is_addition:
            self.facts.append(path.guard_fact(contained))
            stored = build_term("$0[$1]" if shape == "map" else "$0.unwrap()", current, key)
            self.facts += [path.guard_fact(build_term("$0 == $1", stored, value))] if value else []
            path = self._bind_pattern(path, pattern, stored) if pattern else path
        return path if is_read_only else replace(path, fields={**path.fields, name: added if is_addition else removed})

    def _bind_pattern(self, path: _Path, pattern: Node, value: Node) -> _Path:
        if pattern.kind in ("bind", "wild"):
            return replace(path, variables={**path.variables, pattern.text: value})
        test, bound_names = Node("matches", "", (value, pattern)), get_bound_names(pattern)
        self.facts.append(path.guard_fact(test))
        variables = {name: term for name, term in path.variables.items() if name not in bound_names}
        return replace(path, variables=variables, conditions=(*path.conditions, test))

    def _read_term(self, path: _Path, allow_structs: bool = True) -> Node:
        return substitute_names(self.parse_expression(allow_structs), path.variables)


def add_inductive_contract(lemma: Function) -> Node:
    """Return the node of `lemma` with the clauses that its `#[inductive]` attribute implies, if it has one."""
    if not lemma.owner or not (transition := get_inductive_transition(lemma.node)):
        return lemma.node
    members = get_members(lemma.owner)
    invariants = [node.text for node in members if any(part.path == "invariant" for part in read_attributes(node))]
    parameters = get_bound_names(lemma.parameter_list)
    has_pre_state = parameters[:1] == ["pre"]
    requires = [Node("method", name, (make_name("pre"),)) for name in invariants if has_pre_state]
    requires += read_transition(members, transition, parameters[1 + has_pre_state :])[1]
    ensures = [Node("method", name, (make_name("post"),)) for name in invariants]
    offset = lemma.clauses.start
    clauses = (Node("clause", "requires", tuple(requires)), Node("clause", "ensures", tuple(ensures)))
    clause_list = Node("list", "", clauses).rewrite(
        lambda part: Node(part.kind, part.text, part.children, offset, offset)
    )
    *signature, written, body = lemma.node.children
    return lemma.node.with_children((*signature, written.with_children(clause_list.children + written.children), body))


def list_transitions(members: Sequence[Node]) -> dict[str, str]:
    """Return the macro, such as `transition` or `init`, that declares each transition among a machine's `members`."""
    matches = (_TRANSITION.match(RawItem(member).tokens.text) for member in members if member.kind == "item")
    return {match[2]: match[1] for match in matches if match}


def read_transition(members: Sequence[Node], name: str, arguments: Sequence[str] = ()) -> tuple[list[Node], list[Node]]:
    """Return the parameters of the transition `name`, and its facts about `pre`, `post` and `arguments`."""
    texts = {member: RawItem(member).tokens.text for member in members if member.kind == "item"}
    field_tokens = next((text for member, text in texts.items() if member.text == "fields"), "")
    for member in (member for member in texts if name in list_transitions([member])):
        reader = _TransitionReader(texts[member], field_tokens)
        with suppress(ParseError):
            reader.read_transition(arguments)
        return reader.parameters, list(dict.fromkeys(reader.facts))
    return [], []


def _make_field(state: str, name: str) -> Node:
    return Node("field", name, (make_name(state),))
