"""The text of the proposed rewrites. Only the last test runs Verus."""

import random

import pytest

from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.repairs.extraction import propose_lemma
from verulaw.generators.repairs.hiding import propose_hides, propose_local_reveal
from verulaw.generators.repairs.premises import Premises
from verulaw.generators.repairs.scoping import propose_scopes
from verulaw.generators.repairs.triggers import propose_triggers
from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.deletion import find_comments
from verulaw.proof.elements import find_proof_elements
from verulaw.proof.guard import filter_annotations
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.rewrite import build_removal, build_rewrite_edits
from verulaw.search.dependencies import get_dependency_graph
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_file
from verus_runner import Verdict

SOURCE = """verus! {
struct Stack<T> { items: Vec<T> }
impl<T> Stack<T> {
    fn fill<U>(&mut self, item: T, count: usize, tag: U)
        requires old(self).items.len() < count, ({ let limit = 9; count < limit }),
        ensures final(self).items.len() > 0,
    {
        let ghost before = self.items@;
        self.items.push(item);
        proof {
            lemma_first(count); // about the count
            assert(before.len() < count) by { lemma_second(count); }
            lemma_third(count);
            assert forall|k: int| 0 <= k < before.len() implies #[trigger] self.items@[k] == before[k] by {
                // each old element
                assert(before[k] == old(self).items@[k]);
            }
        }
        let mut i = 0;
        while i < count
            invariant
                forall|k: int| 0 <= k < i ==> #[trigger] f(k) <= f(k + 1), // sorted
            decreases count - i,
        {
            assert(forall|k: int| #![auto] f(k) == g(k));
            i += 1;
        }
    }
}
}
"""


def load_context(source=SOURCE, vstd=None):
    crate = build_memory_crate({"lib.rs": source.encode()}, "lib.rs")
    function = crate.functions[-1]
    return crate, RewriteContext(SymbolTable(crate, vstd), function, find_proof_elements(crate, function, ()))


def list_lemmas(context, elements):
    """Return the extraction of each of `elements`, with every premise."""
    templates = [propose_lemma(context, element, "assume(false);") for element in elements]
    return [template.instantiate(template.options) for template in templates]


def list_rewrites(context):
    extracted = [element for element in context.elements if element.is_assertion or element.is_clause]
    return [*propose_triggers(context), *propose_scopes(context), *list_lemmas(context, extracted)]


def apply_rewrites(crate, context, rewrites):
    """Return the rewritten text, and the text that only lacks what is rewritten."""
    edits = build_rewrite_edits(crate, context.function, rewrites, deletes_variables=True)
    return [EditedFiles(crate.files, part).files.get("lib.rs", crate.files["lib.rs"]) for part in edits]


def test_a_trigger_that_causes_a_matching_loop_is_replaced():
    crate, context = load_context()
    text, _ = apply_rewrites(crate, context, propose_triggers(context)[:1])
    assert b"  forall|k: int| #![trigger f(k + 1)] 0 <= k < i ==> f(k) <= f(k + 1), // sorted\n" in text


def test_a_lemma_takes_the_receiver_its_old_value_and_the_generics():
    _, context = load_context()
    template = propose_lemma(context, context.list_assertions()[1], "assume(false);")
    call, lemma = template.instantiate([]).annotations
    assert call.text == "self.lemma_fill_step::<U>(&*old(self), before);"
    assert lemma.text.startswith("proof fn lemma_fill_step<U>(&self, old_self: &Stack<T>, before: Seq<T>)\n")
    assert "        // each old element\n        assert(before[k] == old_self.items@[k]);\n" in lemma.text


@pytest.mark.parametrize(("indent", "newline"), [("    ", "\n"), ("\t", "\r\n"), ("  ", "\n")])
def test_any_compatible_rewrites_pass_the_guard_and_keep_the_comments(indent, newline):
    source = SOURCE.replace("    ", indent).replace("\n", newline)
    crate, context = load_context(source)
    rewrites, generator = [*list_rewrites(context), *map(build_removal, context.elements)], random.Random(0)
    for _ in range(40):
        selected = []
        for rewrite in generator.sample(rewrites, 4):
            taken = [element for other in selected for element in other.elements]
            if not any(a.contains_element(b) or b.contains_element(a) for a in rewrite.elements for b in taken):
                selected.append(rewrite)
        text, common = apply_rewrites(crate, context, selected)
        assert not filter_annotations(crate, [a for rewrite in selected for a in rewrite.annotations])[1]
        assert not any(find_first_change(parse_file(common), parse_file(t)) for t in (text, source.encode()))
        assert list_comments(text) == list_comments(source.encode())
        assert text.count(b"\n") == text.count(newline.encode())


def list_comments(source):
    return sorted(line.strip() for comment in find_comments(source) for line in comment.splitlines())


def test_facts_about_modified_state_refer_to_snapshots():
    _, context = load_context(
        """verus! { fn f(n: usize) requires n > 0 ensures true {
        let mut i: usize = 0;
        while i < n invariant p(i) decreases n - i {
            proof { let half = n / 2; if i < half { assert(q(half)); } }
            i = i + 1;
            assert(p(i));
        }
        } }"""
    )
    premises = Premises(context, context.list_assertions()[-1].node)
    expected = ["i == previous_i + 1", "previous_i < n / 2 ==> q(n / 2)", "previous_i < n", "p(previous_i)"]
    assert list(map(format_node, premises.formulas)) == expected
    assert premises.snapshots["previous_i"].text == "let previous_i = i;"


def test_a_hidden_definition_is_revealed_for_a_query_an_invariant_and_an_assertion():
    crate, context = load_context(
        """verus! { spec fn p() -> bool { true }
        fn f() ensures p() { let mut n = 1; while n > 0 invariant p() { assert(p()); n = 0; } } }"""
    )
    [template] = propose_hides(context, get_dependency_graph(crate, None).call_graph)
    hide = template.instantiate(template.options[:1])
    rewrites = [propose_local_reveal(context, element, [hide]) for element in context.elements]
    assert not filter_annotations(crate, [a for rewrite in rewrites for a in rewrite.annotations])[1]
    text, _ = apply_rewrites(crate, context, rewrites)
    loop = b"while n > 0 invariant p() { assert(p()) by { reveal(p); } n = 0; reveal(p); }"
    assert b"{ hide(p); reveal(p); let mut n = 1; %s }" % loop in b" ".join(text.split())


LOOP_SOURCE = """use vstd::prelude::*;
verus! {
fn halve(n: u8) -> (half: u8) ensures 2 * half <= n { n / 2 }

fn count_small(values: &mut Vec<u8>, count: u8) -> (total: u8)
    requires old(values).len() == 0,
{
    let mut total: u8 = 0;
    for i in 0..count
        invariant
            values.len() == i,
            total <= i,
            forall|k: int| 0 <= k < i ==> 2 * #[trigger] values[k] <= k,
    {
        let half = halve(i);
        values.push(half);
        if half < 9 {
            total += 1;
        }
    }
    total
}
}
"""


@pytest.mark.verus
async def test_the_premises_of_an_extracted_invariant_hold_and_imply_it(runner):
    crate, context = load_context(LOOP_SOURCE, runner.vstd)
    text, _ = apply_rewrites(crate, context, list_lemmas(context, context.elements))
    assert text.count(b"proof fn lemma_count_small_step") == 3
    assert text.count(b"let ghost previous_values = &*values;") == 1
    result = await runner.verify(crate.build_job({"lib.rs": text}, timeout=60))
    assert result.verdict is Verdict.VERIFIED, text.decode()
