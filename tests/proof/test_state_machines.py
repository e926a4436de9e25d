"""Lemmas inside `state_machine!` and `tokenized_state_machine!`."""

import pytest

from verulaw.errors import BadInput
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.search import TacticSearch
from verulaw.project.load import build_memory_crate
from verulaw.project.targets import find_function
from verulaw.search.check import CandidateChecker
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node

MACHINE = """use vstd::prelude::*;
tokenized_state_machine! { Leases {
    fields {
        #[sharding(map)]
        pub holders: Map<nat, nat>,
        #[sharding(variable)]
        pub epoch: nat,
    }

    #[invariant]
    pub fn is_current(&self) -> bool {
        forall|lease: nat| self.holders.contains_key(lease) ==> self.holders[lease] <= self.epoch
    }

    transition! {
        renew(lease: nat) {
            STATEMENTS
        }
    }

    #[inductive(renew)]
    fn renew_inductive(pre: Self, post: Self, lease: nat) {}
}}
"""


def load_source(text):
    return build_memory_crate({"lib.rs": text.encode()}, "lib.rs")


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (
            "let next = pre.epoch + 1; require(lease < next); update epoch = next;",
            ["(lease < pre.epoch + 1)", "post.holders == pre.holders", "post.epoch == pre.epoch + 1"],
        ),
        (
            "remove holders -= [lease => let since]; add holders += [lease => since + 1];",
            [
                "pre.holders.contains_key(lease)",
                "post.holders == pre.holders.remove(lease).insert(lease, pre.holders[lease] + 1)",
                "post.epoch == pre.epoch",
            ],
        ),
        (
            "if lease > 0 { update epoch = 0; }",
            [
                "post.holders == pre.holders",
                "lease > 0 ==> post.epoch == 0",
                "!(lease > 0) ==> post.epoch == pre.epoch",
            ],
        ),
        ("require lease > 0; match lease { _ => { update epoch = 0; } }", ["lease > 0", "post.holders == pre.holders"]),
    ],
)
def test_inductive_lemma_has_the_contract_of_its_transition(statements, expected):
    lemma = find_function(load_source(MACHINE.replace("STATEMENTS", statements)), "lib.rs", "renew_inductive")
    assert (lemma.mode, lemma.path) == ("proof", ("Leases", "State", "renew_inductive"))
    assert [*map(format_node, lemma.get_clauses("requires"))] == ["pre.is_current()", *expected]
    assert [*map(format_node, lemma.get_clauses("ensures"))] == ["post.is_current()"]


@pytest.mark.parametrize(
    ("old", "new", "is_honest"),
    [
        ("nat) {}", "nat) { assert(pre.is_current()); }", True),
        ("nat) {}", "nat) { Self::lemma(); }\n proof fn lemma() {}", True),
        ("nat) {}\n}}", "nat) { lemma(); }\n}}\nverus! { proof fn lemma() {} }", True),
        ("nat) {}", "nat) { admit(); }", False),
        ("nat) {}", "nat) requires false {}", False),
        ("nat) {}", "nat) {}\n #[invariant] pub fn is_never(&self) -> bool { false }", False),
        ("nat) {}", "nat) {}\n transition! { other() {} }", False),
        ("#[inductive(renew)]", "#[inductive(renew)] #[verifier::external_body]", False),
        ("#[invariant]", "", False),
        ("<= self.epoch", ">= 0", False),
        ("update epoch", "require false; update epoch", False),
        ("sharding(variable)", "sharding(constant)", False),
        ("{ Leases {", "{ #[verifier::accept_recursive_types(T)] Leases {", False),
        ("tokenized_state_machine!", "state_machine!", False),
    ],
)
def test_only_proof_text_may_change(old, new, is_honest):
    original = MACHINE.replace("STATEMENTS", "update epoch = lease;")
    assert original.count(old) == 1
    checker = CandidateChecker(load_source(original), "lib.rs", original.replace(old, new).encode(), contracts=True)
    assert (not checker.complaints) == is_honest, checker.complaints


def test_function_in_a_macro_is_proved_through_its_file():
    crate = load_source("macro_rules! declare { ($t:ty) => { verus! { fn clamp(x: $t) {} } } }\ndeclare!(u8);")
    with pytest.raises(BadInput, match=r"lib\.rs:1:1: `clamp` is declared in a macro; give its file"):
        find_function(crate, "lib.rs", "clamp")


def test_inductive_lemma_mentions_each_map_at_the_keys_of_its_transition():
    crate = load_source(MACHINE.replace("STATEMENTS", "update epoch = pre.epoch + 1;"))
    lemma = find_function(crate, "lib.rs", "renew_inductive")
    context = RuleContext(Problem("", crate, lemma, SymbolTable(crate, None), None, None, None))
    steps = TacticSearch(context).propose_initial_steps()
    assert [s.text for s in steps if s.origin == "transition key"] == ["assert(post.holders.contains_key(lease));"]
