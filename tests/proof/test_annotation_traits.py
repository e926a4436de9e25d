import pytest

from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import equates_call, get_declared_names
from verulaw.syntax import NONE


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (AnnotationKind.BEFORE, "let ghost (a, mut b): (int, int) = pair;", ["a", "b"]),
        (AnnotationKind.BEFORE, "let _: Seq<u8> = v@;", ["v[]"]),
        (AnnotationKind.BEFORE, "let ghost _: u8 = n;", ["n"]),
        (AnnotationKind.BEFORE, "assert({ let inner = 1int; inner > 0 }) by {", []),
        (AnnotationKind.BEFORE, "assert(v@ =~= Seq::<u8>::empty());", ["v[]"]),
        (AnnotationKind.BEFORE, "assert(best =~= None::<u8>);", ["best"]),
        (AnnotationKind.BEFORE, "assert(v@ =~= other);", []),
        (AnnotationKind.INSIDE, "else {", []),
        (
            AnnotationKind.ITEM,
            "#[verifier::rlimit(2)] pub proof fn helper(n: nat) ensures n >= 0, decreases n, {",
            ["helper"],
        ),
        (AnnotationKind.ITERATOR, "iter", ["iter"]),
    ],
)
def test_declared_names(kind, text, expected):
    assert get_declared_names(Annotation(kind, "lib.rs", 0, 1, text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("sum == total(v@.take(i))", True), ("n == v.len()", False), ("forall|k: int| v[k] == f(k)", False)],
)
def test_equations_with_a_call(text, expected):
    assert equates_call(Annotation(AnnotationKind.INVARIANT, "lib.rs", 0, 1, text)) is expected


@pytest.mark.parametrize(
    ("kind", "text", "expected_kind"),
    [
        (AnnotationKind.INVARIANT, "i <= n", "binary"),
        (AnnotationKind.DECREASES, "n, n - i", "tuple"),
        (AnnotationKind.BEFORE, "lemma(n);", "call"),
        (AnnotationKind.BEFORE, "assert forall|k: int| p(k) by {", "assert_all"),
        (AnnotationKind.ITEM, "proof fn helper() {", "fn"),
        (AnnotationKind.INSIDE, "else {", NONE.kind),
    ],
)
def test_text_is_parsed_once_by_its_kind(kind, text, expected_kind):
    first, second = (Annotation(kind, "lib.rs", start, 9, text).get_term() for start in (0, 1))
    assert first.kind == expected_kind and first is second
