"""Find the crate that a file belongs to, and read all of it, by rustc's rules for module files."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.limits import LIMITS
from verulaw.project.cfg import Configuration
from verulaw.project.crate import Crate
from verulaw.project.package import Package, find_package
from verulaw.syntax import Node, ParseError, parse_file
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.views import Module, RawItem
from verus_runner.flags import parse_options
from verus_runner.model import CargoTarget

ROOT_NAMES = ("lib.rs", "main.rs")
_SIZE_LIMIT_MESSAGE = (
    f"has more than {LIMITS.max_source_bytes >> 20} MiB of source text, which is the limit for one crate"
)
_PROJECT_MARKERS = ("verulaw.toml", "Cargo.toml", ".git")

# Only matching files are parsed during loading, so that Verus can start before the others are parsed.
# Each pattern starts with a literal, which makes its search much faster than that of one alternation.
_DECLARATION_PATTERNS = [*map(re.compile, (rb"mod\s+(?:r#)?\w+\s*(?:;|/[/*])", rb"include\s*!", rb"#!\[cfg\("))]
_INCLUDE = re.compile(r'\binclude(?:_str|_bytes)?\s*!\s*[(\[{]\s*r?#*"([^"\n\0]+)"')
_STRING = re.compile(r'r?#*"([^"\0]*)"#*')
_MODULE_IN_MACRO = re.compile(r"\bmod (\w+);")


def make_absolute(path: Path | str) -> Path:
    """Return `path` made absolute without resolving symlinks: rustc looks up modules relative to the link."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _read_file(path: Path) -> bytes | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            size = path.stat().st_size
            return file.read(
                LIMITS.max_source_bytes + 1 if size > LIMITS.max_source_bytes and path.suffix == ".rs" else -1
            )
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


class SourceCache:
    """A cache of file contents and syntax trees by absolute path, shared by all candidate crates."""

    def __init__(self, read: Callable[[Path], bytes | None] = _read_file) -> None:
        self._read = read
        self._texts: dict[Path, bytes | None] = {}
        self.trees: dict[Path, Node] = {}

    def get_text(self, path: Path) -> bytes | None:
        if path not in self._texts:
            self._texts[path] = self._read(path)
        return self._texts[path]

    def get_tree(self, path: Path) -> Node:
        if path not in self.trees:
            source = self.get_text(path) or b""
            if len(source) > LIMITS.max_source_bytes:
                raise BadInput(f"{os.path.relpath(path)} {_SIZE_LIMIT_MESSAGE}")
            try:
                self.trees[path] = parse_file(source)
            except ParseError as error:
                position = Crate(path.parent, path.name, {path.name: source}, {}).get_position(path.name, error.offset)
                raise BadInput("{}:{}:{}: {}".format(os.path.relpath(path), *position, error)) from error
        return self.trees[path]


class ModuleTree:
    """The files that the crate `root` reaches. A missing module file is left for Verus to report."""

    def __init__(
        self, root: Path, sources: SourceCache, configuration: Configuration, package: Package | None = None
    ) -> None:
        self.root = root
        self.package = package  # set if `cargo verus` builds the crate
        self.files: dict[Path, bytes] = {}
        self.modules: dict[Path, tuple[str, ...]] = {}
        self.excluded_files: dict[Path, str] = {}  # each with the `cfg` attribute that excludes it
        self._source_byte_count = 0
        self._sources = sources
        self._configuration = configuration
        self._visit_file(root, (), root.parent, None)

    @property
    def is_too_large(self) -> bool:
        """Whether loading stopped at LIMITS.max_source_bytes. That is an error only if the crate is a target."""
        return self._source_byte_count > LIMITS.max_source_bytes

    def find_file(self, path: Path) -> Path | None:
        """Return the crate's own path for the source file `path`, which may be a symlink to it."""
        files = [*self.modules, *self.excluded_files]
        real_path = path.resolve()
        return path if path in files else next((file for file in files if file.resolve() == real_path), None)

    def build_crate(self, flags: Sequence[str], directory: Path | None = None) -> Crate:
        """Return the crate, with file names relative to `directory` or its nearest ancestor that has all files."""
        if self.is_too_large:
            raise BadInput(f"the crate {os.path.relpath(self.root)} {_SIZE_LIMIT_MESSAGE}")
        start = directory or (self.root.parent.parent if self.root.parent.name == "src" else self.root.parent)
        base = Path(os.path.commonpath([start, *self.files]))
        names = {path: path.relative_to(base).as_posix() for path in self.files}
        return Crate(
            base,
            names[self.root],
            {names[path]: text for path, text in self.files.items()},
            {names[path]: module for path, module in self.modules.items()},
            _add_default_flags(flags, self.root),
            {names[path]: self._sources.trees[path] for path in self.modules if path in self._sources.trees},
        )

    def build_cargo_crate(self, flags: Sequence[str], target: CargoTarget) -> Crate:
        """Return the crate under the features that cargo enabled for `target`."""
        assert self.package
        tree = ModuleTree(self.root, self._sources, Configuration([*flags, *target.flags]))
        return replace(tree.build_crate(flags, self.package.workspace), cargo=target)

    def _visit_file(self, path: Path, module: tuple[str, ...], directory: Path, exclusion: str | None) -> None:
        """Add the file of `module`. Its `mod x;` declarations are looked up in `directory`."""
        source = None if self.is_too_large else self._sources.get_text(path)
        if source is None or path in self.modules or (exclusion and path in self.excluded_files):
            return
        self._source_byte_count += 0 if path in self.files else len(source)
        if self.is_too_large:
            self.files[path] = source
            return
        may_declare = any(pattern.search(source) for pattern in _DECLARATION_PATTERNS)
        if may_declare and not exclusion:
            exclusion = self._configuration.find_exclusion(get_attribute_texts(self._sources.get_tree(path)))
        if exclusion and path != self.root:
            self.excluded_files[path] = exclusion
        else:
            self.modules[path] = module
            self.excluded_files.pop(path, None)
        self._add_file(path, source)
        if may_declare:
            self._visit_items(self._sources.get_tree(path), path, module, directory, path.parent, exclusion)

    def _add_file(self, path: Path, source: bytes) -> None:
        """Add the file `path` and, transitively, each file that its `include` macros may name."""
        if path not in self.files:
            self.files[path] = source
            for name in _INCLUDE.findall(source.decode(errors="replace")) if b"include" in source else ():
                if (included := _resolve_relative_path(path.parent, name)) and (
                    text := self._sources.get_text(included)
                ) is not None:
                    is_truncated = len(text) > LIMITS.max_source_bytes and included.suffix == ".rs"
                    self._source_byte_count += len(text) if is_truncated else 0
                    self._add_file(included, text)

    def _visit_items(
        self,
        items: Node,
        file: Path,
        module: tuple[str, ...],
        directory: Path,
        path_base: Path,
        outer_exclusion: str | None,
    ) -> None:
        """Visit the module declarations among `items`. A `#[path]` attribute is relative to `path_base`."""
        for item in items.children:
            if item.kind not in ("mod", "verus", "item"):
                continue
            attributes = get_attribute_texts(item)
            exclusion = outer_exclusion or self._configuration.find_exclusion(attributes)
            if item.kind == "verus":
                self._visit_items(item, file, module, directory, path_base, exclusion)
            elif item.kind == "mod":
                name, submodule = item.text.removeprefix("r#"), (*module, item.text)
                active = self._configuration.expand_attributes(attributes)
                literals = (_STRING.fullmatch(attribute.arguments) for attribute in active if attribute.path == "path")
                paths = [_resolve_relative_path(path_base, literal[1]) for literal in literals if literal]
                if inline_items := Module(item).item_list:
                    nested_directory = next(filter(None, paths), directory / name)
                    self._visit_items(inline_items, file, submodule, nested_directory, nested_directory, exclusion)
                    continue
                for path in filter(None, paths):
                    self._visit_file(path, submodule, path.parent, exclusion)
                if not paths:
                    self._visit_module_by_name(name, submodule, directory, exclusion)
            elif item.text == "macro":
                self._visit_macro(RawItem(item).tokens.text, file, module, directory, exclusion)

    def _visit_module_by_name(self, name: str, module: tuple[str, ...], directory: Path, exclusion: str | None) -> None:
        for path in (directory / f"{name}.rs", directory / name / "mod.rs"):
            self._visit_file(path, module, directory / name, exclusion)

    def _visit_macro(
        self, text: str, file: Path, module: tuple[str, ...], directory: Path, exclusion: str | None
    ) -> None:
        included = _INCLUDE.search(text)
        if (
            included
            and included[0].startswith("include!")
            and (path := _resolve_relative_path(file.parent, included[1]))
        ):
            self._visit_file(path, module, path.parent, exclusion)
        for name in _MODULE_IN_MACRO.findall(text):  # as in cfg_if!
            self._visit_module_by_name(name, (*module, name), directory, exclusion)


def _resolve_relative_path(directory: Path, name: str) -> Path | None:
    """Return None if `name` is absolute: Verus runs on a copy of the crate, which cannot include such a file."""
    return None if Path(name).is_absolute() else make_absolute(directory / name)


def _add_default_flags(flags: Sequence[str], root: Path) -> tuple[str, ...]:
    defaults = {"--crate-type": "lib"}
    if not re.fullmatch(r"\w[\w-]*", root.stem, re.ASCII):
        defaults["--crate-name"] = re.sub(r"\W", "_", root.stem, flags=re.ASCII)
    present = {name for name, _ in parse_options(flags, defaults)}
    return (*(f"{name}={value}" for name, value in defaults.items() if name not in present), *flags)


def list_project_directories(start: Path) -> Iterator[Path]:
    """Yield the directory `start` and its ancestors, up to the project root."""
    for directory in (start, *start.parents):
        yield directory
        if any((directory / marker).exists() for marker in _PROJECT_MARKERS):
            return


class CrateFinder:
    """Finds the crate root of a source file."""

    def __init__(
        self, flags: Sequence[str] = (), *, cargo: bool = False, buffers: Mapping[Path, bytes] | None = None
    ) -> None:
        """`buffers` holds the unsaved text of files, by absolute path, which is read instead of the disk."""
        self.sources = SourceCache(lambda path: buffers[path] if buffers and path in buffers else _read_file(path))
        self.find_package = cache(find_package)
        self._flags = flags
        self._cargo = cargo
        self._trees: dict[Path, ModuleTree] = {}
        self._declaring_files: dict[Path, dict[str, list[Path]]] = {}

    def get_module_tree(self, root: Path) -> ModuleTree:
        if root not in self._trees:
            package = self.find_package(root.parent) if self._cargo else None
            cargo_package = (
                package if package and package.verified and root in (*package.roots, *package.extra_roots) else None
            )
            self._trees[root] = ModuleTree(
                root, self.sources, Configuration(None if cargo_package else self._flags), cargo_package
            )
        return self._trees[root]

    def find_module_tree(self, path: Path) -> ModuleTree:
        """Return the module tree that contains the file `path`, or else the one whose root it is."""
        if self.sources.get_text(path) is None:
            raise BadInput(f"there is no file {os.path.relpath(path)}")
        for variant in dict.fromkeys([path, path.resolve()] if path.name not in ROOT_NAMES else []):
            for root in self._list_candidate_roots(variant):
                if self.get_module_tree(root).is_too_large or self.get_module_tree(root).find_file(path):
                    return self.get_module_tree(root)
        standalone = self.get_module_tree(path)
        return (
            self.get_module_tree(path.resolve())
            if len(standalone.files) < len(self.get_module_tree(path.resolve()).files)
            else standalone
        )

    def _list_candidate_roots(self, path: Path) -> Iterator[Path]:
        if package := self.find_package(path.parent):
            roots = (*package.roots, *package.extra_roots)
            yield from [path] if path in roots else (root for root in roots if root.parent in path.parents)
        for directory in list_project_directories(path.parent):
            for root in (parent / name for parent in (directory, directory / "src") for name in ROOT_NAMES):
                first_component = (
                    path.relative_to(root.parent).parts[0] if path.is_relative_to(root.parent) else path.name
                )
                if self._may_declare_module(root, first_component.removesuffix(".rs")):
                    yield root
        chain = [path]  # for a root with a nonstandard name, follow `mod` declarations upwards
        while parent := next((file for file in self._find_declaring_files(chain[-1]) if file not in chain), None):
            chain.append(parent)
        yield from reversed(chain[1:])

    def _may_declare_module(self, root: Path, name: str) -> bool:
        """Return whether `root` may declare the module `name`, so that an unrelated root is never parsed."""
        source = self.sources.get_text(root) or b""
        return bool(re.search(rb"\bmod\s+(r#)?%s\b|\bpath\s*=|\binclude!" % re.escape(os.fsencode(name)), source))

    def _find_declaring_files(self, path: Path) -> list[Path]:
        module_path = path.parent if path.name == "mod.rs" else path
        return [
            file
            for directory in module_path.parents[:2]
            for file in self._index_module_declarations(directory).get(module_path.stem, ())
        ]

    def _index_module_declarations(self, directory: Path) -> dict[str, list[Path]]:
        """Return the files in `directory` by each module name that their text appears to declare."""
        if directory not in self._declaring_files:
            self._declaring_files[directory] = {}
            for file in sorted(path for path in directory.glob("*.rs") if os.access(path, os.R_OK)):
                for name in re.findall(rb"\bmod\s+(?:r#)?(\w+)\s*;", self.sources.get_text(file) or b""):
                    self._declaring_files[directory].setdefault(name.decode(), []).append(file)
        return self._declaring_files[directory]


def build_memory_crate(
    files: Mapping[str, bytes], root: str, flags: Sequence[str] = (), cargo: CargoTarget | None = None
) -> Crate:
    """Return an in-memory crate of `files`. With `cargo`, it has the features and dependencies of that target."""
    base = make_absolute("/crate")
    files_by_path = {make_absolute(base / name): text for name, text in files.items()}
    if outside := [name for name in files if not make_absolute(base / name).is_relative_to(base)]:
        raise BadInput(f"{outside[0]} is outside the crate directory")
    if make_absolute(base / root) not in files_by_path:
        raise BadInput(f"the crate root {root} is not among the files")
    configuration = Configuration([*flags, *(cargo.flags if cargo else ())])
    tree = ModuleTree(make_absolute(base / root), SourceCache(files_by_path.get), configuration)
    tree.files.update(files_by_path)
    return replace(tree.build_crate(flags, base), cargo=cargo)
