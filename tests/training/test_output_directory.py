import json

from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import parse_expression
from verulaw.training.examples import PromptVariant, TrainingExample, _remove_term
from verulaw.training.output_directory import lock_output_directory

BLOCK = Annotation(AnnotationKind.BEFORE, "lib.rs", 4, 4, "assert(a) by {", term=parse_expression("a"))
STEP = Annotation(AnnotationKind.BEFORE, "lib.rs", 4, 4, "assert(b);", BLOCK, term=parse_expression("b"))
VARIANT = PromptVariant("context", [{"role": "user", "content": "prove f"}])


def test_examples_are_read_back_with_their_annotations(tmp_path):
    example = TrainingExample("hash", "lib.rs::f", "0" * 64, (VARIANT,), (_remove_term(BLOCK), _remove_term(STEP)))
    with lock_output_directory(tmp_path) as output:
        output.write_examples("hash", [example])
        assert output.read_examples() == {"hash": [example]}


def test_low_priority_keeps_its_stored_key(tmp_path):
    step = Annotation(AnnotationKind.BEFORE, "lib.rs", 4, 4, "assert(a);", is_low_priority=True)
    with lock_output_directory(tmp_path) as output:
        output.write_examples("hash", [TrainingExample("hash", "lib.rs::f", "00", (VARIANT,), (step,))])
        assert '"reserve":true' in (tmp_path / "training/exercises/hash.json").read_text()
        assert output.read_examples()["hash"][0].given[0].is_low_priority


def test_examples_of_the_first_release_are_read(tmp_path):
    block = {
        "kind": AnnotationKind.BEFORE.value,
        "file": "lib.rs",
        "start": 4,
        "end": 4,
        "text": BLOCK.text,
        "parent": None,
    }
    stored = {
        **{"task": "hash", "target": "lib.rs::f", "subject": "00", "answer": "", "right": "", "wrong": ""},
        "wordings": [{"opening": "context", "proving": VARIANT.proving}],
        "given": [block | {"order": 0, "origin": "rule", "reserve": False}],
    }
    with lock_output_directory(tmp_path) as output:
        (tmp_path / "training/exercises").mkdir()
        (tmp_path / "training/exercises/hash.json").write_text(json.dumps(["hash", [stored]]))
        assert output.read_examples() == {"hash": [TrainingExample("hash", "lib.rs::f", "00", (VARIANT,), (BLOCK,))]}
