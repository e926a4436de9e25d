"""The components of the tactics, without a solver."""

import random
from itertools import product

import pytest

from verulaw.errors import STRICT_RULES_VARIABLE
from verulaw.generators.induction.schemes import LemmaStatement
from verulaw.generators.induction.selection import select_schemes
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.builtin import cardinality, instances
from verulaw.generators.tactics.matching import Matcher
from verulaw.generators.tactics.registry import Stage, get_tactics
from verulaw.generators.tactics.sat import find_unsat_core
from verulaw.generators.tactics.search import TacticSearch
from verulaw.generators.tactics.splitting import Splitter
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Node, format_node, parse_expression
from verulaw.syntax.terms import make_name, strip_grouping, substitute_names

SOURCE = """
enum Shape { Dot, Box { side: nat } }
spec fn area(shape: &Shape) -> nat { match shape { Shape::Dot => 0, Shape::Box { side } => *side * *side } }
spec fn below(s: Seq<int>, top: nat) -> bool { let last = top; forall|i| 0 <= i < s.len() ==> #[trigger] s[i] < last }
spec fn valid(s: Seq<int>) -> bool { s.len() > 0 && below(s, 9) }
proof fn target(s: Seq<int>, t: Seq<int>, i: int, shape: Shape)
    requires valid(t),
    ensures exists|k: int| 0 <= k < t.push(i).len() && t.push(i)[k] == i,
{
}
"""
COMPUTATIONS = """
uninterp spec fn unknown(n: nat) -> nat;
spec fn triangle(n: nat) -> nat decreases n { if n == 0 { 0 } else { n + triangle((n - 1) as nat) } }
proof fn target()
    ensures triangle(4) == 10, triangle(3) == 7, triangle(unknown(1)) >= 0,
{
}
"""


def create_search(source):
    crate = build_memory_crate({"lib.rs": f"verus! {{{source}}}".encode()}, "lib.rs")
    return TacticSearch(
        RuleContext(Problem("t", crate, crate.functions[-1], SymbolTable(crate, None), None, None, None))
    )


@pytest.fixture(scope="module")
def search():
    return create_search(SOURCE)


def parse_term(search, text):
    return search.context.elaborator.normalise_term(parse_expression(text), search.context.scopes.parameters)


def match_pattern(search, pattern, term):
    canonicaliser = search.shared.canonicaliser
    key = canonicaliser.get_key(substitute_names(strip_grouping(parse_expression(pattern)), {"k": make_name("?0")}))
    bindings = Matcher(canonicaliser, {}, False).match_pattern(key, canonicaliser.get_key(term), {})
    return [format_node(binding["?0"]) for binding in bindings]


@pytest.mark.parametrize(
    ("call", "body"),
    [
        ("area(&shape)", "if shape is Dot { 0nat } else { shape->Box_side * shape->Box_side }"),
        ("below(s, i as nat)", "forall|i1: int| #![trigger s[i1]] 0 <= i1 < s.len() ==> s[i1] < i as nat"),
    ],
)
def test_unfolding_eliminates_patterns_and_avoids_capture(search, call, body):
    assert (
        format_node(search.context.elaborator.unfold_term(parse_term(search, call), search.context.scopes.parameters))
        == body
    )


def test_splitting_unfolds_definitions(search):
    splitter = Splitter(search.shared, search.context.scopes.parameters, ())
    first, second = splitter.split_claim(parse_term(search, "valid(s)"))
    [element] = splitter.split_claim(second.claim)
    assert format_node(first.claim) == "s.len() > 0"
    assert (
        element.header.format_text({}) == "assert forall|i1: int| 0 <= i1 < s.len() implies #[trigger] s[i1] < 9 by {"
    )


@pytest.mark.parametrize(
    ("pattern", "term", "expected"),
    [
        ("below(s, k + 1)", "below(s, i as nat)", ["i - 1"]),
        ("(s + t)[k]", "t[i]", ["s.len() + i"]),
        ("t[k]", "s[i]", []),
    ],
)
def test_matching_solves_for_an_index(search, pattern, term, expected):
    assert match_pattern(search, pattern, parse_term(search, term)) == expected


@pytest.mark.parametrize("call", ["s.index()", "s.index(i, i)", "s.spec_index()"])
def test_an_index_method_of_another_arity_matches_no_element(search, call):
    assert match_pattern(search, "s[k]", parse_expression(call)) == []


def test_the_first_pool_has_a_witness():
    assert any("t.push(i)[t.len() as int] == i" in step.text for step in create_search(SOURCE).propose_initial_steps())


def test_compute_is_used_only_for_claims_that_evaluate_to_true():
    computed = {
        step.text for step in create_search(COMPUTATIONS).propose_initial_steps() if "by (compute)" in step.text
    }
    assert "assert(triangle(4) == 10) by (compute);" in computed
    assert not any("== 7" in text or "unknown" in text for text in computed)


def test_an_exception_in_one_tactic_is_reported_and_the_others_run(monkeypatch):
    def raise_type_error(*arguments):
        raise TypeError("injected")

    monkeypatch.delenv(STRICT_RULES_VARIABLE, raising=False)
    monkeypatch.setattr(instances, "_find_options", raise_type_error)
    search = create_search(
        COMPUTATIONS.replace("    ensures", "    requires forall|n: nat| unknown(n) > 0,\n    ensures")
    )
    assert any(step.origin == "compute" for step in search.propose_initial_steps())
    [message] = search.context.problem.internal_errors
    assert "`instance`" in message


def test_tactic_ids_are_the_stored_origins():
    assert [tactic.id for tactic in get_tactics(Stage.SETUP)] == [
        "reveal",
        "transition reveal",
        "slice law",
        "short sequence law",
        "standing lemma",
        "customary lemma",
        "broadcast",
        "computed claim",
        "differing element",
        "transition key",
        "updated collection",
    ]
    assert {tactic.apply: tactic.id for tactic in get_tactics(Stage.CLOSE)}[
        cardinality.relate_cardinalities
    ] == "cardinality"


def is_satisfiable(clauses, atoms):
    models = (dict(zip(atoms, values, strict=True)) for values in product((False, True), repeat=len(atoms)))
    return any(all(any(model[atom] == sign for atom, sign in literals) for literals, _ in clauses) for model in models)


def test_an_unsat_core_is_unsatisfiable():
    rng, atoms, refuted_count = random.Random(1), [Node("name", letter) for letter in "abcde"], 0
    for _ in range(300):
        sizes = (1, 2, *[2, 3] * 8)
        clauses = [(tuple((a, rng.random() < 0.5) for a in rng.sample(atoms, n)), i) for i, n in enumerate(sizes)]
        if (core := find_unsat_core(clauses)) is not None:
            refuted_count += 1
            assert not is_satisfiable([clauses[index] for index in core], atoms)
    assert refuted_count > 30


def test_a_pointer_is_not_tried_as_an_index():
    source = """
    proof fn target(pages: Seq<usize>, free: Set<usize>, pointer: usize, count: usize)
        requires free.contains(pointer), count < pages.len(),
        ensures exists|i: int| 0 <= i < pages.len() && pages[i] == 0,
    {}"""
    texts = " ".join(step.text for step in create_search(source).propose_initial_steps())
    assert "pages[count as int]" in texts and "pages[pointer" not in texts


@pytest.mark.parametrize(
    ("source", "measure", "values"),
    [
        (
            """spec fn is_even(n: nat) -> bool decreases n { n == 0 || is_odd((n - 1) as nat) }
            spec fn is_odd(n: nat) -> bool decreases n { n != 0 && is_even((n - 1) as nat) }
            proof fn target(n: nat) ensures is_even(n) == (n % 2 == 0) {}""",
            "n",
            ["((n - 1) as nat - 1) as nat"],
        ),
        (
            """proof fn target(s: Set<int>) ensures exists|m: int| forall|x: int| s.contains(x) ==> m <= x {}""",
            "s.len()",
            ["s.remove(s.choose())"],
        ),
    ],
)
def test_the_first_induction_scheme(source, measure, values):
    search = create_search(source)
    statement = LemmaStatement(
        search.context.scopes.parameters, (), (parse_term(search, format_node(*search.context.contract.ensures)),)
    )
    scheme, *_ = select_schemes(search.shared, statement)
    assert format_node(*scheme.measure) == measure
    assert [format_node(value) for _, substitution in scheme.calls for _, value in substitution] == values


def test_a_function_parameter_of_a_lemma_matches_a_term():
    source = """
    uninterp spec fn sum(term: spec_fn(nat) -> int) -> int;
    proof fn lemma_negated(term: spec_fn(nat) -> int) ensures sum(|i: nat| -term(i)) == -sum(term) {}
    proof fn target(offset: int) ensures sum(|k: nat| -(k + offset)) == -sum(|k: nat| k + offset) {}"""
    texts = [step.text for step in create_search(source).propose_initial_steps()]
    assert "lemma_negated(|k: nat| k + offset);" in texts
    assert "assert((|i: nat| -(|k: nat| k + offset)(i)) =~= (|k: nat| -(k + offset)));" in texts
