"""The stored form of an annotation. Its keys belong to the database format, whatever the fields are called."""

from typing import Any

from verulaw.proof.annotation import Annotation, AnnotationKind


def encode_annotation(annotation: Annotation) -> dict[str, Any]:
    return {
        "kind": annotation.kind,
        "file": annotation.file,
        "start": annotation.start,
        "end": annotation.end,
        "text": annotation.text,
        "parent": annotation.parent and encode_annotation(annotation.parent),
        "order": annotation.order,
        "origin": annotation.origin,
        "reserve": annotation.is_low_priority,
        **({"comment": annotation.comment} if annotation.comment else {}),
        **({"layout": annotation.layout} if annotation.layout else {}),
    }


def decode_annotation(data: dict[str, Any]) -> Annotation:
    parent = data["parent"] and decode_annotation(data["parent"])
    anchor = data["file"], data["start"], data["end"]
    return Annotation(
        AnnotationKind(data["kind"]),
        *anchor,
        data["text"],
        parent,
        data["order"],
        data["origin"],
        data["reserve"],
        comment=data.get("comment", ""),
        layout=data.get("layout", ""),
    )
