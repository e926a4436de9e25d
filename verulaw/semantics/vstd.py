"""The interfaces of other crates. vstd is indexed once per release, and the index is stored in the user's cache."""

import hashlib
import os
import pickle
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from verulaw.project.cfg import Configuration
from verulaw.semantics.modules import ModulePath, ModuleScope, collect_macros
from verulaw.syntax import NONE, Function, Item, Node, ParseError, format_node, parse_file
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.ranges import desugar_ranges
from verulaw.syntax.views import Call, Impl, Module

_CACHE_FORMAT = 5  # increment when a pickled class moves or changes its fields
_NONLINEAR_OPERATORS = ("*", "/", "%", "<<", ">>", "&", "|", "^")
_BROADCAST_GROUP = re.compile(r"broadcast group (\w+)\s*\{([^}]*)\}")
_ATTRIBUTE = re.compile(r"#\s*\[[^]]*\]")
ProofSummary = tuple[frozenset[str], frozenset[str]]  # the symbols of a contract, and the lemmas that its proof uses


def collect_symbols(node: Node) -> frozenset[str]:
    """Return the names of the functions, methods and macros in `node`, and its nonlinear and bitwise operators."""
    names: set[str] = set()
    for part in node.walk():
        if part.kind in ("method", "macro"):
            names.add(get_last_segment(part.text))
        elif part.kind == "call" and Call(part).callee.kind == "name":
            names.add(get_last_segment(Call(part).callee.text))
        elif part.kind == "binary" and part.text in _NONLINEAR_OPERATORS:
            names.add(part.text)
    return frozenset(names)


def summarise_proofs(functions: Iterable[Function], lemma_names: Container[str]) -> list[ProofSummary]:
    """Summarise those of `functions` that use one of `lemma_names`, other than recursively."""
    summaries = []
    for function in functions:
        imports = (import_ for node in function.body.find("item") for import_ in re.findall(r"\w+", format_node(node)))
        used = (collect_symbols(function.body) | {*imports}) - {function.name} if function.mode != "spec" else ()
        if lemmas := frozenset(name for name in used if name in lemma_names):
            summaries.append((collect_symbols(function.clauses), lemmas))
    return summaries


def collect_groups(items: Iterable[Item]) -> dict[str, frozenset[str]]:
    """Return the names of the members of each broadcast group among `items`, by the path of the group."""
    groups = {}
    for item in items:
        text = format_node(item.node) if item.node.kind == "item" and not item.owner else ""
        if group := _BROADCAST_GROUP.search(_ATTRIBUTE.sub("", text)):
            groups["::".join((*item.module, group[1]))] = frozenset(re.findall(r"(\w+)\s*(?:,|$)", group[2]))
    return groups


@dataclass(frozen=True, eq=False)
class VstdIndex:
    """The functions and module scopes of vstd. Each is unpickled on first use."""

    pickled_functions: dict[str, bytes] = field(default_factory=dict)
    pickled_scopes: dict[ModulePath, bytes] = field(default_factory=dict)
    lemmas: dict[str, frozenset[str]] = field(default_factory=dict)  # the symbols in each lemma's postconditions
    proofs: list[ProofSummary] = field(default_factory=list)
    groups: dict[str, frozenset[str]] = field(default_factory=dict)  # the members of each broadcast group, by its path
    _functions: dict[str, list[Function]] = field(default_factory=dict)
    _scopes: dict[ModulePath, ModuleScope] = field(default_factory=dict)

    def get_functions(self, name: str) -> list[Function]:
        if name not in self._functions and name in self.pickled_functions:
            self._functions.setdefault(name, pickle.loads(self.pickled_functions[name]))
        return self._functions.get(name, [])

    def get_scope(self, path: ModulePath) -> ModuleScope | None:
        if path not in self._scopes and path in self.pickled_scopes:
            self._scopes.setdefault(path, pickle.loads(self.pickled_scopes[path]))
        return self._scopes.get(path)


@cache
def load_index(directory: Path | None) -> VstdIndex:
    """Return the index of the vstd sources in `directory`, which holds `vstd.rs` as the published crate does."""
    if directory is None or not (root := directory / "vstd.rs").exists():
        return VstdIndex()
    from platformdirs import user_cache_path

    key = f"{_CACHE_FORMAT} {__name__} {root.resolve()} {root.stat().st_mtime_ns}"
    cache_file = user_cache_path("verulaw") / f"vstd-{hashlib.sha256(key.encode()).hexdigest()[:16]}.pickle"
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return VstdIndex(*pickle.loads(cache_file.read_bytes()))
    index = build_index(root)
    with suppress(OSError):  # the cache only saves time
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        temporary_file = cache_file.with_suffix(f".{os.getpid()}")
        temporary_file.write_bytes(
            pickle.dumps((index.pickled_functions, index.pickled_scopes, index.lemmas, index.proofs, index.groups))
        )
        temporary_file.replace(cache_file)
    return index


def build_index(root: Path) -> VstdIndex:
    configuration = Configuration(["--cfg", 'feature="std"', "--cfg", 'feature="alloc"'])
    items = list(read_crate_items(root, ("vstd",), configuration, public_modules_only=True))
    by_name: dict[str, list[Function]] = defaultdict(list)
    lemmas: dict[str, frozenset[str]] = defaultdict(frozenset)
    for function in extract_interfaces(items):
        by_name[function.name].append(function)
        if function.mode == "proof":
            lemmas[function.name] |= frozenset().union(*map(collect_symbols, function.get_clauses("ensures")))
    return VstdIndex(
        {name: pickle.dumps(functions) for name, functions in by_name.items()},
        {path: pickle.dumps(scope) for path, scope in build_scopes(items).items()},
        dict(lemmas),
        summarise_proofs(
            (Function(desugar_ranges(item.node, is_ghost=False)) for item in items if item.node.kind == "fn"), lemmas
        ),
        collect_groups(items),
    )


def build_scopes(items: Iterable[Item]) -> dict[ModulePath, ModuleScope]:
    """Return the scope of each module that has one of `items`, whose module paths start with the crate's name."""
    module_items = [item for item in items if not item.owner]
    macros = collect_macros(item.node for item in module_items)
    scopes = {path: ModuleScope(path) for path in {item.module for item in module_items}}
    for item in module_items:
        scopes[item.module].add_item(item.node, macros)
    return scopes


def read_crate_items(
    file: Path, module: ModulePath, configuration: Configuration, *, public_modules_only: bool = False
) -> Iterator[Item]:
    """Yield the items of the crate whose root is `file`. A file that cannot be read or tokenised is skipped."""
    pending = [(file, file.parent, module)]
    while pending:
        file, directory, module = pending.pop()
        submodules = []
        with suppress(OSError, ParseError):
            for item in configuration.select_items(parse_file(file.read_bytes()), module):
                yield item
                if item.node.kind != "mod" or (declaration := Module(item.node)).item_list:
                    continue
                if not public_modules_only or Node("word", "pub") in declaration.qualifier_list.children:
                    inner = directory.joinpath(*item.module[len(module) :], declaration.name)
                    candidates = (inner.with_suffix(".rs"), inner / "mod.rs")
                    submodules += [(path, inner, (*item.module, declaration.name)) for path in candidates]
        pending += reversed(submodules)


def extract_interfaces(items: Iterable[Item]) -> Iterator[Function]:
    """Yield the functions among `items` as another crate sees them: only public ones, and only spec bodies."""
    owners: dict[int, Node] = {}
    for item in items:
        if item.node.kind != "fn":
            continue
        function, owner = Function(item.node, owner=item.owner), item.owner
        if Node("word", "pub") not in function.qualifier_list.children and owner.kind != "trait" and not function.trait:
            continue
        if owner and id(owner) not in owners:
            members = Impl(owner).item_list
            aliases = members.with_children(member for member in members.children if member.kind == "alias")
            owners[id(owner)] = owner.with_last_child(aliases)
        node = item.node if function.mode == "spec" else item.node.with_last_child(NONE)
        yield Function(desugar_ranges(node, is_ghost=False), "", item.module, owners.get(id(owner), NONE))
