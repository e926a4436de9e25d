"""A crate as read from disk: its files, syntax trees, functions and attributes."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.project.cfg import Configuration
from verulaw.syntax import Function, Item, Node, ParseError, list_functions, list_items, parse_file
from verulaw.syntax.attributes import Attribute, find_attribute, get_attribute_texts
from verulaw.syntax.function import get_members
from verulaw.syntax.headers import HEADER_CALL_PATTERN, desugar_headers
from verulaw.syntax.paths import QUALIFIED_INTEGER_PATTERN, desugar_qualified_paths
from verulaw.syntax.ranges import desugar_ranges
from verulaw.syntax.transitions import add_inductive_contract
from verulaw.syntax.views import Module
from verus_runner.model import CargoTarget, Job


@dataclass(frozen=True, eq=False)
class Crate:
    directory: Path
    root: str
    files: Mapping[str, bytes]  # every file that Verus reads, by path relative to `directory`
    modules: Mapping[str, tuple[str, ...]]  # the module path of each source file
    flags: tuple[str, ...] = ()  # the Verus flags of this crate, such as --crate-type
    _trees: dict[str, Node] = field(default_factory=dict, repr=False)
    cargo: CargoTarget | None = None  # set when `cargo verus` builds the crate
    _functions: dict[str, list[Function]] = field(default_factory=dict, init=False, repr=False)
    _container_attributes: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False)
    _module_attributes: dict[tuple[str, ...], list[str]] = field(default_factory=dict, init=False, repr=False)

    def get_tree(self, file: str) -> Node:
        if file not in self._trees:
            try:
                self._trees[file] = parse_file(self.files[file])
            except ParseError as error:
                raise BadInput(f"{self.format_location(file, error.offset)}: {error}") from error
        return self._trees[file]

    @cached_property
    def functions(self) -> list[Function]:
        return [function for file in self.modules for function in self.get_functions(file)]

    def get_functions(self, file: str) -> list[Function]:
        """Return the functions of `file` in source order, with range syntax desugared. No other file is parsed."""
        if file not in self._functions and file in self.modules:
            self._functions[file] = [
                *map(self._desugar_function, list_functions(self.get_tree(file), file, self.modules[file]))
            ]
        return self._functions.get(file, [])

    def _desugar_function(self, function: Function) -> Function:
        node = desugared = function.node
        source = self.files[function.file]
        if function.clauses.children and self.has_inactive_spec_attribute(function):
            desugared = node.with_children(
                child.with_children(()) if child is function.clauses else child for child in node.children
            )
        if function.owner.text == "State":
            desugared = add_inductive_contract(replace(function, node=desugared))
        if HEADER_CALL_PATTERN.search(source, node.start, node.end):
            desugared = desugar_headers(desugared)
        if source.find(b"..", node.start, node.end) >= 0 and not self._overloads_range_syntax:
            desugared = desugar_ranges(desugared, is_ghost=False)
        if QUALIFIED_INTEGER_PATTERN.search(source, node.start, node.end):
            desugared = desugar_qualified_paths(desugared)
        return function if desugared is node else replace(function, node=desugared, source_node=node)

    def has_inactive_spec_attribute(self, function: Function) -> bool:
        """Return whether the `#[verus_spec]` of `function` is under a `cfg_attr` whose predicate is false."""
        texts = [text for text in function.attributes if "verus_spec" in text] if function.uses_attribute_syntax else []
        active = self.configuration.expand_attributes(texts) if texts else []
        return bool(texts) and not any(attribute.path.endswith("verus_spec") for attribute in active)

    @cached_property
    def _overloads_range_syntax(self) -> bool:
        """Whether `s[a..b]` may call a method of this crate instead of `Seq::subrange`."""
        return any(b"fn spec_index_range" in source for source in self.files.values())

    def get_attributes(self, function: Function) -> list[Attribute]:
        """Return the active attributes of `function` and of all that encloses it, from the crate root inwards."""
        return self.configuration.expand_attributes(self.get_attribute_texts(function))

    def find_attribute(self, function: Function, *names: str) -> Attribute | None:
        """Return the innermost active `verifier::NAME` attribute on or around `function`, for one of `names`."""
        return find_attribute(self.get_attributes(function), *names)

    def get_attribute_texts(self, function: Function) -> list[str]:
        """Return the attributes on and around `function` as written, including those in parent module files."""
        inherited = self._get_module_attribute_texts(self.modules[function.file])
        return inherited + [
            text for node in self.get_enclosing_nodes(function) for text in self._get_own_attribute_texts(node)
        ]

    def _get_own_attribute_texts(self, node: Node) -> list[str]:
        if node.kind == "fn":
            return get_attribute_texts(node)
        if id(node) not in self._container_attributes:  # reading inner attributes visits every member
            self._container_attributes[id(node)] = get_attribute_texts(node)
        return self._container_attributes[id(node)]

    def _get_module_attribute_texts(self, module: tuple[str, ...]) -> list[str]:
        """Return the attributes on and around the declaration of `module` in the files of its ancestors."""
        if module not in self._module_attributes:
            texts: list[str] = []
            for file in (
                file for length in range(len(module)) for file in self._files_by_module.get(module[:length], ())
            ):
                texts += (
                    self._collect_declaration_attributes(self.get_tree(file), module[len(self.modules[file]) :]) or ()
                )
            self._module_attributes[module] = texts
        return self._module_attributes[module]

    def _collect_declaration_attributes(self, container: Node, path: tuple[str, ...]) -> list[str] | None:
        """Return the attributes from `container` down to its `mod x;` along `path`, or None if it has none."""
        own_texts = self._get_own_attribute_texts(container)
        members = Module(container).item_list if container.kind == "mod" else container
        if not members:
            return None if self.configuration.find_exclusion(own_texts) else own_texts
        for member in members.children:
            if member.kind == "verus" or (member.kind == "mod" and (member.text,) == path[:1]):
                texts = self._collect_declaration_attributes(member, path[1:] if member.kind == "mod" else path)
                if texts is not None:
                    return own_texts + texts
        return None

    @cached_property
    def _files_by_module(self) -> dict[tuple[str, ...], list[str]]:
        files: dict[tuple[str, ...], list[str]] = {}
        for file, module in self.modules.items():
            files.setdefault(module, []).append(file)
        return files

    @cached_property
    def configuration(self) -> Configuration:
        return Configuration((*self.flags, *(self.cargo.flags if self.cargo else ())))

    @cached_property
    def items(self) -> list[tuple[str, Item]]:
        """Every item, with its file."""
        return [
            (file, item) for file, module in self.modules.items() for item in list_items(self.get_tree(file), module)
        ]

    def select_functions(self, named: Collection[Function], files: Collection[str]) -> list[Function]:
        """Return the `named` functions and those of `files`, in source order."""
        return [function for function in self.functions if function in named or function.file in files]

    def find_function_at(self, file: str, offset: int) -> Function | None:
        functions = self.get_functions(file)
        index = bisect_right(functions, offset, key=lambda function: function.node.start)
        return functions[index - 1] if index and functions[index - 1].node.contains_offset(offset) else None

    def get_enclosing_nodes(self, function: Function) -> list[Node]:
        """Return the file's tree, each `verus!` block, module, impl or trait around `function`, and its own node."""
        path = [self.get_tree(function.file)]
        while path[-1].kind != "fn":
            items = get_members(path[-1])
            path.append(items[bisect_right(items, function.node.start, key=lambda item: item.start) - 1])
        return path

    def get_text(self, file: str, node: Node) -> str:
        return self.files[file][node.start : node.end].decode()

    def get_position(self, file: str, offset: int) -> tuple[int, int]:
        """Return the 1-based line and column of the byte `offset`."""
        source = self.files[file]
        line_start = source.rfind(b"\n", 0, offset) + 1
        return source.count(b"\n", 0, offset) + 1, len(source[line_start:offset].decode("utf-8-sig", "replace")) + 1

    def format_location(self, file: str, offset: int) -> str:
        return "{}:{}:{}".format(file, *self.get_position(file, offset))

    def build_job(
        self, changed: Mapping[str, bytes], *flags: str, timeout: float, log_smt: bool = False, is_final: bool = False
    ) -> Job:
        """Return a Verus job for this crate with the `changed` files replaced.

        The user's `--no-cheating` applies only if `is_final`, that is, to baseline and acceptance runs. All other jobs
        contain `assume` or `external_body` stubs, or use a function filter, which that flag rejects.
        """
        crate_flags = (flag for flag in self.flags if is_final or flag != "--no-cheating")
        return Job({**self.files, **changed}, self.root, (*crate_flags, *flags), timeout, log_smt, self.cargo)


def apply_changes(crate: Crate, changed: Mapping[str, bytes]) -> Crate:
    """Return `crate` with the `changed` files, sharing the syntax trees of the others."""
    trees = {file: crate.get_tree(file) for file in crate.modules if file not in changed}
    return replace(crate, files={**crate.files, **changed}, _trees=trees)
