"""Enumerated clauses: resumed runs, the clauses that unsafe states select, and a proof that needs them."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context
from verulaw.generators.invariants.candidates import run_templates
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.invariants.templates import enumerated_clauses
from verulaw.generators.protocol import State
from verulaw.syntax import format_node

FIND_REPEAT = """
fn find_repeat(ports: &Vec<usize>, port_count: usize) -> (repeat: Option<(usize, usize)>)
    requires forall|i: int| 0 <= i < ports.len() ==> ports[i] < port_count,
    ensures repeat matches Some((a, b)) ==> a < b < ports.len() && ports[a as int] == ports[b as int],
{
    let mut owners: Vec<Option<usize>> = Vec::new();
    while owners.len() < port_count { owners.push(None); }
    for i in 0..ports.len() {
        if let Some(owner) = owners[ports[i]] { return Some((owner, i)); }
        owners.set(ports[i], Some(i));
    }
    None
}
"""
COPY = """
fn copy(source: &Vec<u8>) -> (copied: Vec<u8>)
    ensures copied.len() == source.len(), forall|i: int| 0 <= i < source.len() ==> copied[i] == source[i],
{
    let mut copied: Vec<u8> = Vec::new();
    for i in 0..source.len() { copied.push(source[i]); }
    copied
}
"""
FILTER = """
fn select_large(sizes: &Vec<u8>) -> (large: Vec<u8>)
    ensures forall|i: int| 0 <= i < large.len() ==> #[trigger] large[i] > 3 && large[i] % 2 == 0,
{
    let mut large: Vec<u8> = Vec::new();
    for i in 0..sizes.len() { if sizes[i] > 3 && sizes[i] % 2 == 0 { large.push(sizes[i]); } }
    large
}
"""
NESTED = """
fn count_pairs(left: &Vec<u8>, right: &Vec<u8>, is_enabled: bool) -> (count: u64) {
    let mut count = 0;
    if is_enabled {
        for a in left.iter() {
            let mut j = 0;
            while j < right.len() {
                if *a < right[j] { count += 1; }
                if count > 9 { return count; }
                j += 1;
            }
            count += 2;
        }
    }
    for _ in 0..left.len() { count += 3; }
    count
}
"""


def list_clauses(source):
    search = InvariantSearch(build_context(source))
    search.build_first_pool()
    for loop in search.loops:
        run_templates(loop, lambda template: template is enumerated_clauses.TEMPLATE)
    clauses = (item for loop in search.loops for item in loop.clauses.items())
    return [format_node(term) for term, clause in clauses if clause.template is enumerated_clauses.TEMPLATE]


@pytest.mark.parametrize("seed", range(3))
def test_a_run_resumed_at_any_loop_head_has_the_same_result(seed):
    context = build_context(NESTED)
    loops = {loop.start: loop for loop in context.function.body.find("loop")}
    visits = [(run, visit) for run in context.interpreter.sample_runs(seed)[:20] for visit in run.visits]
    assert {visit.loop_offset for _, visit in visits} == loops.keys()
    for run, visit in visits:
        assert (
            context.interpreter.resume_function(run.inputs, loops[visit.loop_offset], visit.state).result == run.result
        )


def test_a_table_is_related_to_its_inverse():
    assert any(clause.endswith("ports[owners[k]->Some_0] == k") for clause in list_clauses(FIND_REPEAT))


def test_no_clause_is_enumerated_if_the_candidates_allow_no_unsafe_state():
    assert list_clauses(COPY) == []


def test_the_essential_candidates_omit_a_conjunction_of_two_others():
    def list_pool(**options):
        pool = InvariantSearch(build_context(FILTER), **options).build_first_pool()
        return [member.text for member in pool if member.origin == "generalised"]

    assert any("> 3 && " in text for text in list_pool())
    essential = list_pool(is_selective=True, guide=State((), ()))
    assert not any("> 3 && " in text for text in essential)
    assert any(text.endswith("> 3") for text in essential)
    assert any(text.endswith("% 2 == 0") for text in essential)


async def test_a_proof_that_needs_enumerated_clauses(runner):
    await assert_functions_proved(runner, FIND_REPEAT, 1)
