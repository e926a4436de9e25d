"""Resolution of targets (FILE::fn, FILE::Type::method, FILE:LINE, a file, a directory) to crates and functions."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.load import ROOT_NAMES, CrateFinder, ModuleTree, make_absolute
from verulaw.syntax import Function, Node, list_functions
from verulaw.syntax.attributes import find_attribute
from verulaw.syntax.views import RawItem

_USES_VERUS = re.compile(rb"\b(?:verus\w*\s*!|verus_spec|verus_verify|vstd)")
_IMPORTS_FROM_PARENT = re.compile(rb"^(?:pub )?use (?:crate|super)::", re.MULTILINE)
_QUALIFIED_METHOD = re.compile(r"<(.+) as (.+)>::(\w+)")
_LINE_TARGET = re.compile(r"(.+?):(\d{1,9})(?::\d+)?")  # a column is ignored
_VERIFYING_ATTRIBUTES = ("verus_spec", "verus_verify", "verifier::verify")


@dataclass
class Request:
    """The targets within one crate, before its functions are parsed."""

    tree: ModuleTree
    names: list[tuple[Path, str]] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    directories: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    """The functions named as targets, and the files in which every failing function is a target."""

    crate: Crate
    named: tuple[Function, ...]
    files: tuple[str, ...]


def parse_targets(targets: Sequence[str], finder: CrateFinder) -> list[Request]:
    requests_by_root: dict[Path, Request] = {}
    for target in targets:
        text, separator, name = (target, "", "") if Path(target).exists() else target.partition("::")
        if not separator and not Path(target).exists() and (location := _LINE_TARGET.fullmatch(target)):
            text, name = location[1], _get_name_at_line(location[1], int(location[2]), finder)
        path = make_absolute(text)
        if not text or (separator and (not name or path.is_dir())):
            raise BadInput(
                f"`{target}` is not a valid target; expected FILE::function, FILE::Type::method, FILE:LINE, "
                "FILE or DIRECTORY"
            )
        if path.is_dir():
            for tree in _find_crates_under(path, finder):
                requests_by_root.setdefault(tree.root, Request(tree)).directories.append(path)
            continue
        tree = finder.find_module_tree(path)
        request, file = requests_by_root.setdefault(tree.root, Request(tree)), tree.find_file(path) or path
        if name:
            request.names.append((file, name))
        else:
            request.files.append(file)
    return list(requests_by_root.values())


def _get_name_at_line(file: str, line: int, finder: CrateFinder) -> str:
    """Return the name, as `name@offset`, of the first function in `file` that spans the 1-based `line`."""
    path = make_absolute(file)
    if (source := finder.sources.get_text(path)) is None:
        raise BadInput(f"there is no file {file}")
    function = find_function_at_line(finder.sources.get_tree(path), source, line)
    if not function:
        raise BadInput(f"line {line} of {file} is not in a function")
    return f"{function.name}@{function.node.start}"


def find_function_at_line(tree: Node, source: bytes, line: int) -> Function | None:
    """Return the first function of `tree`, the syntax tree of `source`, that spans the 1-based `line`."""
    lines = source.split(b"\n", line)
    if not 1 <= line <= len(lines):
        return None
    start = sum(map(len, lines[: line - 1])) + line - 1
    end = start + len(lines[line - 1])
    return next((f for f in list_functions(tree) if f.node.start <= end and start < f.node.end), None)


def _find_crates_under(directory: Path, finder: CrateFinder) -> list[ModuleTree]:
    trees: dict[Path, ModuleTree] = {}
    covered_files: set[Path] = set()
    for path in sorted(
        _list_rust_files(directory), key=lambda path: (path.name not in ROOT_NAMES, len(path.parts), path)
    ):
        source = finder.sources.get_text(path) or b""
        if path in covered_files or not (path.name in ROOT_NAMES or _USES_VERUS.search(source)):
            continue
        tree = finder.find_module_tree(path)
        if tree.is_too_large and any(map(_USES_VERUS.search, (source, *tree.files.values()))):
            return [tree]  # building it reports the error
        is_orphan = tree.root == path and path.name not in ROOT_NAMES and len(tree.modules) == 1
        if is_orphan and _IMPORTS_FROM_PARENT.search(source) and any(root.parent in path.parents for root in trees):
            continue  # a module file that no crate declares
        covered_files.update(tree.files)
        if tree.package or any(map(_USES_VERUS.search, tree.files.values())):
            trees[tree.root] = tree
    if any(tree.package for tree in trees.values()):  # of cargo's packages, only what `cargo verus verify` checks
        trees = {root: tree for root, tree in trees.items() if _is_verified_by_default(tree, directory, finder)}
    if not trees:
        raise BadInput(f"there is no Verus code under {os.path.relpath(directory)}")
    return list(trees.values())


def _is_verified_by_default(tree: ModuleTree, directory: Path, finder: CrateFinder) -> bool:
    if not tree.package:
        return not finder.find_package(tree.root.parent)
    return tree.root in tree.package.roots or tree.package.manifest.parent in directory.parents


def _list_rust_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in os.walk(directory):
        if "CACHEDIR.TAG" in names:  # cargo's target directory
            subdirectories.clear()
            continue
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name.endswith(".rs") and not name.startswith("."))


def select_targets(request: Request, crate: Crate) -> Selection:
    """Resolve `request` in `crate`. Raise BadInput if a name is unknown, ambiguous or of an unverified function."""

    def get_file_name(path: Path) -> str:
        name = Path(os.path.relpath(path, crate.directory)).as_posix()
        if name not in crate.modules:
            reason = request.tree.excluded_files.get(path, "its `cfg`")
            raise BadInput(f"Verus does not see {os.path.relpath(path)}, which {reason} excludes")
        return name

    named = [find_function(crate, get_file_name(path), name) for path, name in request.names]
    files = [get_file_name(path) for path in request.files]
    for directory in request.directories:
        contains_root = directory in request.tree.root.parents
        files += [file for file in crate.modules if contains_root or directory in (crate.directory / file).parents]
    return Selection(crate, tuple(dict.fromkeys(named)), tuple(dict.fromkeys(files)))


def preview_targets(request: Request, flags: Sequence[str]) -> Selection:
    """Validate `request` before a runner starts. For a cargo crate, whose features are unknown, select no function."""
    crate = request.tree.build_crate(flags)
    if request.tree.package:
        unknown = [entry for entry in request.names if not any(_matches_name(f, entry[1]) for f in crate.functions)]
        request = replace(request, names=unknown)
    return select_targets(request, crate)


def find_function(crate: Crate, file: str, name: str) -> Function:
    """Return the function whose path ends in `name`, from `file` or else from its submodules."""
    module = crate.modules[file]
    own = crate.get_functions(file)
    matches = [function for function in own if _matches_name(function, name)]
    if all(get_unchecked_reason(crate, function) for function in matches):
        nested = [function for function in crate.functions if function.module[: len(module)] == module]
        matches = [function for function in nested if _matches_name(function, name)]
    checked = [function for function in matches if not get_unchecked_reason(crate, function)]
    exact = [
        function for function in checked if "::".join(function.path[len(module) :]) == name.removeprefix("crate::")
    ]
    if len(checked) == 1 or (len(exact) == 1 and "::" in name):
        return (exact or checked)[0]
    if len(exact) == 1 and not exact[0].owner:  # no more specific name exists
        return exact[0]
    if checked:
        raise BadInput(f"`{name}` is ambiguous in {file}; it could be\n{_format_function_list(crate, checked)}")
    if matches:
        location = crate.format_location(matches[0].file, matches[0].node.start)
        cause = get_unchecked_reason(crate, matches[0])
        raise BadInput(f"{location}: Verus does not check `{name.partition('@')[0]}`: {cause}")
    last = name.rpartition("::")[2]
    if macro_location := _find_function_in_macro(crate, file, last):
        raise BadInput(f"{macro_location}: `{name}` is declared in a macro; give its file as the target")
    known = [function for function in crate.functions if function.name == last] + own or crate.functions
    known = [function for function in dict.fromkeys(known) if not get_unchecked_reason(crate, function)]
    similar_names = get_close_matches(last, {function.name for function in known}, LIMITS.listed_function_count)
    known.sort(
        key=lambda function: (
            similar_names.index(function.name) if function.name in similar_names else LIMITS.listed_function_count
        )
    )
    raise BadInput(
        f"there is no function `{name}` in {file}"
        + (f"; there are\n{_format_function_list(crate, known)}" if known else "")
    )


def _find_function_in_macro(crate: Crate, file: str, name: str) -> str | None:
    """Return the location of a macro definition or call in `file` whose tokens declare the function `name`."""
    declaration = re.compile(rf"\bfn {re.escape(name)}\b")
    macros = (node for node in crate.get_tree(file).find("item") if declaration.search(RawItem(node).tokens.text))
    return next((crate.format_location(file, node.start) for node in macros), None)


def _matches_name(function: Function, name: str) -> bool:
    stem, separator, offset = name.partition("@")
    if separator:
        return offset == str(function.node.start) and _matches_name(function, stem)
    if qualified := _QUALIFIED_METHOD.fullmatch(name):
        self_type, trait, method = qualified.groups()
        return (
            method == function.name
            and _names_type(self_type, function.self_type)
            and _names_type(trait, function.trait)
        )
    *qualifiers, last = [part.removeprefix("r#") for part in name.split("::")]
    if last != function.name.removeprefix("r#"):
        return False
    if function.owner and qualifiers:
        if not (_names_type(qualifiers[-1], function.self_type) or _names_type(qualifiers[-1], function.trait)):
            return qualifiers[-1] == function.owner.text and _module_ends_with(function.module, qualifiers[:-1])
        qualifiers.pop()
    return _module_ends_with(function.module, qualifiers)


def _module_ends_with(module: Sequence[str], qualifiers: list[str]) -> bool:
    path = ["crate", *(part.removeprefix("r#") for part in module)]
    return not qualifiers or path[-len(qualifiers) :] == qualifiers


def _names_type(text: str, type_: Node) -> bool:
    """Return whether `text` names the type or trait `type_`, with or without its generic arguments."""
    return bool(type_) and text.replace(" ", "") in (type_.text.rpartition("::")[2], _format_type(type_))


def _format_type(type_: Node) -> str:
    arguments = ",".join(map(_format_type, type_.children))
    return type_.text.rpartition("::")[2].replace(" ", "") + (f"<{arguments}>" if arguments else "")


def format_target_name(crate: Crate, function: Function) -> str:
    """Return the shortest target that identifies `function` uniquely."""
    inline = function.module[len(crate.modules[function.file]) :]
    names = ["::".join(function.path[len(crate.modules[function.file]) :])]
    if function.owner:
        names.append("::".join([*inline, _format_type(function.self_type), function.name]))
    if function.trait:
        names.append(f"<{_format_type(function.self_type)} as {_format_type(function.trait)}>::{function.name}")
    same_named = [
        other
        for other in crate.get_functions(function.file)
        if other.name == function.name and other is not function and not get_unchecked_reason(crate, other)
        if function.owner or (not other.owner and len(other.module) <= len(function.module))
    ]
    unique_names = (name for name in names if not any(_matches_name(other, name) for other in same_named))
    return f"{function.file}::{next(unique_names, f'{names[0]}@{function.node.start}')}"


def _format_function_list(crate: Crate, functions: Sequence[Function]) -> str:
    relative_directory = Path(os.path.relpath(crate.directory))
    lines = [
        f"  {relative_directory / format_target_name(crate, function)}"
        for function in functions[: LIMITS.listed_function_count]
    ]
    if len(functions) > LIMITS.listed_function_count:
        lines.append(f"  and {len(functions) - LIMITS.listed_function_count} more")
    return "\n".join(lines)


def is_plain_rust(crate: Crate, function: Function) -> bool:
    """Return whether Verus ignores `function` under every configuration, since nothing marks it for verification."""
    texts = () if function.in_verus else crate.get_attribute_texts(function)
    markers = (*_VERIFYING_ATTRIBUTES, "verifier")  # the last for every spelling of `verifier::verify`
    return not function.in_verus and not any(marker in text for text in texts for marker in markers)


def get_unchecked_reason(crate: Crate, function: Function) -> str | None:
    """Return the reason why Verus does not verify the body of `function`, or None if it does."""
    if exclusion := crate.configuration.find_exclusion(crate.get_attribute_texts(function)):
        return f"{exclusion} leaves it out"
    attributes = crate.get_attributes(function)
    if not function.in_verus and not any(attribute.path.endswith(_VERIFYING_ATTRIBUTES) for attribute in attributes):
        return "it is outside `verus! { }`"
    if not function.body:
        return "it has no body"
    trust = find_attribute(attributes, "external", "external_body", "external_fn_specification")
    return f"it is marked `{trust.verifier_name}`" if trust else None
