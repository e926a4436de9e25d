"""The allow-list of ghost forms: what an annotation's text may be, independent of its location."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from verulaw.proof.annotation import ELSE, close_block
from verulaw.proof.equivalence import is_tuning, strip_parentheses
from verulaw.proof.ghost import (
    VALUE_MACROS,
    WORD,
    get_callee_identifier,
    get_declared_variables,
    get_last_segment,
    get_root_variable,
    unwrap_statement,
)
from verulaw.syntax import Function, Node, ParseError, parse_statements
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.function import get_members
from verulaw.syntax.imports import Import, flatten_imports, is_import
from verulaw.syntax.items import Parser
from verulaw.syntax.tokens import END, is_word
from verulaw.syntax.views import Attributed, Call, MethodCall, Parameter, RawItem

# Functions that Verus and vstd trust, and the compiler hooks that create ghost values without a proof.
TRUSTED = frozenset(
    """assume assume_ admit assume_new assume_new_fallback new_assuming_finite lemma_set_new_assuming_finite
    assume_specification inline_air_stmt global_size_of erased_ghost_value shadow_ghost_value verus_erasure_get_first
    dummy_capture_new dummy_capture_consume mutable_reference_tie two_phase_mutable_reference_tie ghost_exec
    tracked_exec tracked_exec_borrow mut_ref_tracked shr_ref_struct_wrap closure_to_fn_proof""".split()
)
# `verus!` expands contracts and loop clauses to calls of these functions, so a direct call adds a clause.
HEADERS = frozenset(
    """requires ensures returns recommends default_ensures invariant invariant_except_break decreases decreases_when
    decreases_by recommends_by no_method_body extra_dependency opens_invariant_mask no_unwind no_unwind_when
    atomic_spec atomic_call_loop""".split()
)
MACROS = VALUE_MACROS | frozenset(
    """calc assert_by_contradiction assert_seqs_equal assert_sets_equal assert_isets_equal
    assert_maps_equal assert_imaps_equal assert_multisets_equal""".split()
)
MUTATING_METHOD = re.compile(r"borrow_mut|tracked_(?!borrow$|empty$|is_|unwrap|expect|new$)\w+")
_INERT_KINDS = frozenset(
    """none list lit binary chain bullets cast field arrow index view paren trigger is matches iflet quant closure
    range tuple array repeat struct init if arm assert assert_all stmt param wild modified variant record or type
    clause""".split()
)
_QUALIFIERS = frozenset({"pub", "open", "closed", "spec", "proof", "broadcast"})
_NEW_FUNCTION_CLAUSES = frozenset(
    {"requires", "ensures", "recommends", "returns", "decreases", "when", "via", "opens_invariants", "no_unwind"}
)
# Each of these `cfg` options is set whenever Verus verifies, and the name of a new item shadows nothing.
_NEW_ITEM_ATTRIBUTE = re.compile(
    r"#\[(?:via_fn|doc\(hidden\)|cfg\(verus_(?:keep_ghost|keep_ghost_body|only)\)|allow\([\w:, ]*\)"
    r"|verifier(?:::|\()(?:opaque|inline|ext_equal|decreases_by|reject_recursive_types\(\w+\))\)?)\] ?"
)
_TRUNCATE_ATTRIBUTES = ("#[verifier::truncate]", "#[verifier(truncate)]")  # they only silence a recommendation
_SPEC_CONSTANT = re.compile(r"(?:pub(?:\(\w+\))? ?)?(?:open |closed )?spec ")
_IMPORT_PATH = re.compile(r"(?:::)?(?:\w+(?:<[\w:,]*>)?::|<[\w:,]*>::)*(?:\w+|\*)", re.ASCII)
_BROADCAST_GROUP = re.compile(r"(?:pub(?:\(\w+\))? ?)?broadcast group (\w+)\{([\w:, ]*)\}")
_DISALLOWED_MACRO_TOKENS = frozenset(
    "fn impl trait mod struct enum type const static use macro_rules unsafe loop while for return break continue let "
    "mut tracked = += -= *= /= %= &= |= ^= <<= >>=".split()
)
_TRIGGER_ATTRIBUTE_TOKENS = (["[", "trigger"], ["!", "[", "trigger"], ["!", "[", "auto"])


class DisallowedForm(Exception):
    """The guard rejects an annotation; the message is the reason."""


@dataclass
class Form:
    """The properties of a ghost text that decide at which locations the guard allows it."""

    rejection: str = ""  # the reason why it is allowed nowhere
    declared: list[str] = field(default_factory=list)  # variables that stay in scope after it
    items: list[Node] = field(default_factory=list)
    methods: list[Node] = field(default_factory=list)  # the members of the impls among its items
    imports: list[Import] = field(default_factory=list)  # imports that stay in scope after it
    assigned: set[str] = field(default_factory=set)  # variables that are assigned as a whole
    mutated: set[str] = field(default_factory=set)  # variables modified in part or by reference; "" if unknown
    snapshots: set[str] = field(default_factory=set)  # variables bound to spec-mode values
    aliases: set[str] = field(default_factory=set)  # other variables, which may refer to the user's state
    calls: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    has_return: bool = False
    is_value: bool = False  # an expression without `;`

    @property
    def has_effect(self) -> bool:
        return bool(self.assigned or self.mutated or self.has_return)

    def analyse_node(self, root: Node) -> None:
        """Record the properties of `root`. Raises DisallowedForm."""
        stack = [root]
        while stack:
            node = stack.pop()
            if node.kind in _INERT_KINDS or self._analyse_special_node(node):
                stack += node.children

    def _analyse_special_node(self, node: Node) -> bool:
        """Analyse a node whose kind is not inert, and return whether its children remain to be analysed."""
        match node:
            case Node("name", path):
                self._analyse_path(path)
            case Node("call"):
                function = Call(node).callee
                _reject_headers(function)
                if MUTATING_METHOD.fullmatch(get_last_segment(strip_parentheses(function).text)):
                    self.mutated.add("")
            case Node("method"):
                _reject_trusted([get_callee_identifier(node)])
                self.calls.add(get_callee_identifier(node))
                if MUTATING_METHOD.fullmatch(get_callee_identifier(node)):
                    self.mutated.add(get_root_variable(MethodCall(node).receiver))
            case Node("bind", name):
                self.aliases.add(_validate_name(name))
            case Node("let", mode, (pattern, *other_parts)) if mode != "tracked":
                self.snapshots.update(map(_validate_name, get_declared_variables(node)))
                for part in [*pattern.find("raw"), *other_parts]:
                    self.analyse_node(part)
                return False
            case Node("assign", _, (target, _)):
                (self.assigned if target.kind == "name" else self.mutated).add(get_root_variable(target))
            case Node("unary", "&mut", (operand,)):
                self.mutated.add(get_root_variable(operand))
            case Node("jump", "return"):
                self.has_return = True
            case Node("macro", path):
                _reject_headers(node)  # the macro may call an argument
                self.macros.add(path)
            case Node("raw", text):
                self.analyse_tokens(text)
            case Node("item") if is_import(node):
                self.check_imports(node)
                return False
            case Node("attributed") if all(
                is_tuning(attribute.text) or attribute.text in _TRUNCATE_ATTRIBUTES
                for attribute in Attributed(node).attributes
            ):
                self.analyse_node(Attributed(node).target)
                return False
            case (
                Node("let" | "unary")
                | Node("match", _, (_, _, *_))
                | Node("block", "" | "proof")
                | Node("triggers", "trigger" | "auto" | "all_triggers")
            ):
                pass
            case _:
                raise DisallowedForm(f"{_describe_node(node)} is not a known ghost form")
        return True

    def _analyse_path(self, path: str) -> None:
        if path.isidentifier():
            _reject_trusted([path])
        else:
            _reject_trusted(WORD.findall(path))
            _reject_headers(Node("name", path))
        self.calls.add(path if path.isidentifier() else get_last_segment(path))

    def check_imports(self, item: Node) -> list[Import]:
        """Validate a `use` or `broadcast use` item, and return the imports that bind a name."""
        all_imports = flatten_imports(item)
        for import_ in all_imports:
            words = WORD.findall(import_.path)
            _reject_trusted(words)
            if not _IMPORT_PATH.fullmatch(f"{import_.path}::{import_.alias}" if import_.alias else import_.path):
                raise DisallowedForm(f"`{import_.path}` is not a path")
            if _NEW_ITEM_ATTRIBUTE.sub("", import_.prefix) not in ("", "broadcast") and not is_tuning(import_.prefix):
                raise DisallowedForm(f"`{import_.prefix}` is not allowed before a new `use`")
            if import_.alias:
                if HEADERS.intersection(words) or import_.alias in MACROS:
                    raise DisallowedForm(f"`{import_.path}` may not be imported under an alias")
                self.calls.add(words[-1])
                if MUTATING_METHOD.fullmatch(words[-1]):
                    self.mutated.add("")
        return [import_ for import_ in all_imports if not import_.prefix.endswith("broadcast")]

    def analyse_tokens(self, text: str) -> None:
        """Analyse unparsed text such as macro arguments: blocks are parsed, and all other tokens must be inert."""
        if text == "!":
            raise DisallowedForm("the type `!` is uninhabited, so a ghost value of it would prove anything")
        parser = Parser(text.encode())
        while (token := parser.op) is not END:
            index = parser.position
            if token == "{" and index and (block := try_parse_block(parser)):
                _reject_headers(block)
                self.analyse_node(block)
                continue
            following = parser.texts[index + 1 : index + 4]
            is_trigger = any(following[: len(tokens)] == tokens for tokens in _TRIGGER_ATTRIBUTE_TOKENS)
            if token in _DISALLOWED_MACRO_TOKENS or (token == "#" and not is_trigger):
                raise DisallowedForm(f"`{token}` is not allowed in macro arguments")
            if is_word(token) and parser.peek() == "!" and index + 2 in parser.closing_index:
                self.macros.add(token)
            elif is_word(token) and not (token in HEADERS and parser.texts[index - 1] == "."):
                _reject_headers(Node("name", token))
                self._analyse_path(token)
                if MUTATING_METHOD.fullmatch(token) and parser.peek() in ("(", "::"):
                    self.mutated.add("")
            parser.take()

    def analyse_item(self, node: Node, *, is_method: bool = False) -> None:
        match node:
            case _ if is_import(node):
                self.imports += self.check_imports(node)
                return
            case Node("fn"):
                self._analyse_function(Function(node))
            case Node("mod", _, (_, _, Node("list"))) if _has_allowed_attributes(node):
                for member in get_members(node):
                    if is_import(member):
                        self.check_imports(member)
                    else:
                        self.analyse_item(member)
            case Node("impl", _, (_, _, _, Node("none"), *_)) if _has_allowed_attributes(node):
                for member in get_members(node):
                    self.analyse_item(member, is_method=True)
                return
            case Node("item") if group := _BROADCAST_GROUP.fullmatch(_strip_attributes(RawItem(node).tokens)):
                _reject_trusted(WORD.findall(group[2]))
                node = Node("fn", group[1])
            case Node("const", _, (header, _, value)) if _SPEC_CONSTANT.match(_strip_attributes(header)):
                self.analyse_node(value)
            case Node("datatype" | "alias", _, (header, *_)) if "#" not in _strip_attributes(header):
                pass
            case _:
                raise DisallowedForm(f"only lemmas and spec functions may be added, and this is {_describe_node(node)}")
        _validate_name(node.text)
        (self.methods if is_method else self.items).append(node)

    def _analyse_function(self, function: Function) -> None:
        name = function.name
        for attribute in function.attributes:
            if not is_tuning(attribute) and not _NEW_ITEM_ATTRIBUTE.fullmatch(attribute):
                raise DisallowedForm(f"the attribute `{attribute}` is not allowed on the new function `{name}`")
        if function.mode == "exec":
            raise DisallowedForm(f"`{name}` is a new executable function")
        if not function.body or not _QUALIFIERS.issuperset(function.qualifiers):
            raise DisallowedForm(f"`{name}` has no verified body, so it would be trusted")
        if function.body.kind == "raw":
            raise DisallowedForm(describe_unparsed_body(function))
        for clause in function.clauses.children:
            if clause.text not in _NEW_FUNCTION_CLAUSES:
                raise DisallowedForm(f"the new function `{name}` may not have a `{clause.text}` clause")
        if takes_mutable_reference(function):
            raise DisallowedForm(f"`{name}` could modify the user's ghost state through its `&mut` parameter")
        self.analyse_node(function.clauses)
        self.analyse_node(function.body)


def takes_mutable_reference(function: Function) -> bool:
    return any(node.text.startswith("&") and node.text.endswith("mut") for node in function.parameter_list.walk())


def describe_unparsed_body(function: Function) -> str:
    [error] = function.body.children
    return f"the body of `{function.name}` does not parse: {error.text}"


def _strip_attributes(tokens: Node) -> str:
    """Return the text of `tokens` without the attributes that a new item may have."""
    return _NEW_ITEM_ATTRIBUTE.sub("", tokens.text)


def _has_allowed_attributes(container: Node) -> bool:
    return all(map(_NEW_ITEM_ATTRIBUTE.fullmatch, get_attribute_texts(container)))


def _reject_trusted(words: list[str]) -> None:
    for word in words:
        if word in TRUSTED:
            raise DisallowedForm(f"`{word}` adds an unproved assumption")


def _reject_headers(root: Node) -> None:
    """Reject each of the HEADERS under `root`, where it may be called. Elsewhere such a name is only a variable."""
    for node in root.find("name"):
        if (name := get_last_segment(node.text)) in HEADERS and not node.text[0].isupper():
            raise DisallowedForm(f"a call of `{name}` would add a specification clause")


def _validate_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or name in ("ghost", "tracked"):
        raise DisallowedForm(f"`{name}` is not an ASCII identifier")
    return name


def try_parse_block(parser: Parser) -> Node | None:
    index, depth = parser.position, parser.depth
    try:
        return parser.parse_block()
    except ParseError:
        parser.position, parser.depth = index, depth
        return None


def _describe_node(node: Node) -> str:
    match node:
        case Node("attributed", _, (attribute, *_)):
            return f"the attribute `{attribute.text}`"
        case Node("item", _, (Node(_, text),)) | Node("attr", text):
            return f"`{text[:60]}`"
    nouns = {"fn": "the nested function", "alias": "the type", "datatype": "the type", "jump": "a", "loop": "a"}
    return f"{nouns.get(node.kind, f'the {node.kind}')} `{node.text}`" if node.text else f"this `{node.kind}`"


def _get_only_node(nodes: Sequence[Node], source: bytes, category: str) -> Node:
    """Return the node that spans all of `source`. A comment around it is rejected: it could hide the next text."""
    if len(nodes) != 1 or nodes[0].start or source[nodes[0].end :] not in (b"", b";"):
        raise DisallowedForm(f"the text is not exactly one {category}")
    return nodes[0]


@lru_cache(maxsize=16384)
def analyse_form(category: str, text: str) -> Form:
    """Analyse `text` as a `condition`, `measure`, `step`, `item` or `binding`. The result is cached: do not modify."""
    form = Form()
    try:
        if category in ("condition", "measure"):
            _analyse_clause(form, category, text)
        else:
            {"step": _analyse_step, "item": _analyse_item, "binding": _analyse_binding}[category](form, text)
    except DisallowedForm as error:
        form.rejection = str(error)
    except (ParseError, UnicodeEncodeError) as error:
        form.rejection = f"the text does not parse: {error}"
    return form


def _analyse_clause(form: Form, category: str, text: str) -> None:
    source = f"decreases {text},".encode()
    clause = _get_only_node(Parser(source).parse_clauses().children, source, category)
    parts = [part for part in clause.children if part.kind != "triggers"]
    if not parts or source[parts[-1].end :] != b"," or (category == "condition" and len(parts) > 1):
        raise DisallowedForm(f"the text is not exactly one {category}")
    form.analyse_node(clause)
    if form.has_effect:
        raise DisallowedForm(f"a {category} may have no side effect")


def _analyse_step(form: Form, text: str) -> None:
    if text == ELSE:
        return
    source = close_block(text).encode()
    statement = _get_only_node(parse_statements(close_block(text)), source, "statement")
    node = unwrap_statement(statement)
    if text.endswith("{") and not _ends_with_own_block(node, len(source)):
        raise DisallowedForm("only `if`, `assert` and plain blocks may contain further steps")
    form.analyse_node(statement)
    form.declared = get_declared_variables(statement)
    form.imports = form.check_imports(node) if is_import(node) else []
    form.is_value = not source.endswith((b";", b"}")) or (node.kind == "struct" and not statement.text)


def _ends_with_own_block(node: Node, end: int) -> bool:
    block = node if node.kind == "block" else next((child for child in reversed(node.children) if child), node)
    return node.kind in ("block", "if", "assert", "assert_all") and block.end == end


def _analyse_item(form: Form, text: str) -> None:
    source = close_block(text).encode()
    item = _get_only_node(Parser(source).parse_items(END), source, "item")
    if text.endswith("{") and (item.kind != "fn" or Function(item).mode == "spec"):
        raise DisallowedForm("only a lemma may contain steps")
    form.analyse_item(item)


def _analyse_binding(form: Form, text: str) -> None:
    source = text.encode()
    parameter = Parameter(_get_only_node([Parser(source).parse_parameter()], source, "name"))
    if parameter.mode or parameter.pattern.kind != "bind" or source.endswith(b";"):
        raise DisallowedForm("the text is not exactly one name")
    form.analyse_node(parameter.node)
    form.declared = [parameter.pattern.text]
