"""Reconcile the new lemmas and spec functions of several proofs, so that each name is defined once in its module."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from verulaw.graphs import find_reachable
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, AnnotationKind, include_ancestors, replace_texts
from verulaw.proof.annotation_traits import get_declared_names, get_identifiers
from verulaw.syntax.terms import make_fresh_name

Proof = tuple[Annotation, ...]


def share_items(crate: Crate, proof: Proof, others: Iterable[Proof]) -> Proof:
    """Return `proof` with no item whose name one of `others` defines differently.

    An item with the same statement is replaced by the other proof's annotations, which are rendered once. An item
    with another statement is renamed.
    """
    if not any(map(_is_named_item, proof)):
        return proof
    existing = include_ancestors(annotation for other in others for annotation in other)
    existing_items = _index_items(crate, existing)
    used_names = {name for annotation in (*proof, *existing) for name in get_identifiers(annotation)}
    used_names |= {function.name for function in crate.functions}
    while True:  # a renaming changes the statements that mention the name, so they may conflict in turn
        items = _index_items(crate, proof)
        duplicates = {items[key]: existing_items[key] for key in items if key in existing_items}
        conflict = next((own for own, other in duplicates.items() if own.get_term() != other.get_term()), None)
        if not conflict:
            break
        [name] = get_declared_names(conflict)
        used_names.add(fresh_name := make_fresh_name(name, used_names))
        proof = _rename_item(proof, name, fresh_name)
    kept = [annotation for annotation in proof if annotation.root not in duplicates]
    return include_ancestors([*kept, *_collect_definitions(list(duplicates.values()), existing)])


def _is_named_item(annotation: Annotation) -> bool:
    return annotation.kind is AnnotationKind.ITEM and bool(get_declared_names(annotation))


def _index_items(crate: Crate, annotations: Iterable[Annotation]) -> Mapping[Hashable, Annotation]:
    """Return the named items by file, module, enclosing `impl` type and name."""
    containers = {(file, item.node.start): (item.module, item.owner.text) for file, item in crate.items}
    return {
        (item.file, containers.get((item.file, item.start)), *get_declared_names(item)): item
        for item in filter(_is_named_item, annotations)
    }


def _collect_definitions(items: list[Annotation], annotations: Sequence[Annotation]) -> list[Annotation]:
    """Return `items` with their bodies, and the imports and further items among `annotations` that they may use."""

    def get_used_items(item: Annotation) -> Iterator[Annotation]:
        mentioned = frozenset().union(*(get_identifiers(member) for member in annotations if member.root == item))
        return (
            annotation
            for annotation in annotations
            if annotation.kind is AnnotationKind.ITEM and mentioned.issuperset(get_declared_names(annotation))
        )

    roots = set(find_reachable(items, get_used_items))
    return [annotation for annotation in annotations if annotation.root in roots]


def _rename_item(proof: Proof, name: str, fresh_name: str) -> Proof:
    reference = re.compile(rf"\b{re.escape(name)}(?=\s*(?:[(<]|::<))|(?<=\buse ){re.escape(name)}\b")
    fuel_reference = re.compile(rf"(\b(?:reveal|reveal_with_fuel|hide)\(){re.escape(name)}\b")

    def rename_references(annotation: Annotation) -> str:
        return fuel_reference.sub(rf"\g<1>{fresh_name}", reference.sub(fresh_name, annotation.text))

    return tuple(replace_texts(proof, rename_references).values())
