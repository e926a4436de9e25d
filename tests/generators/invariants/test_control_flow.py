"""Candidates and measures for everyday control flow, collections, generics and recursion."""

import pytest

from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState
from verulaw.generators.induction.quantification import quantify_lemmas
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import Problem, State
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.render import render_annotations
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Loop, parse_expression

PROGRAMS = {
    "while let": """
        fn f(q: &mut VecDeque<u32>, budget: u32) ensures final(q)@.len() > 0 ==> final(q)@[0] > budget {
            while let Some(cost) = q.pop_front() { if cost > budget { q.push_front(cost); break; } }
        }""",
    "accessor": """
        struct Log { lines: Vec<u8> }
        impl Log {
            spec fn view(&self) -> Seq<u8> { self.lines@ }
            fn f(&mut self) ensures forall|k: int| 0 <= k < final(self)@.len() ==> final(self)@[k] > 0 {
                let mut kept = 0;
                for i in 0..self.lines.len() {
                    if self.lines[i] != 0 { self.lines[kept] = self.lines[i]; kept += 1; }
                }
                self.lines.truncate(kept);
            }
        }""",
    "round robin": """
        fn f(busy: &Vec<bool>, next: usize) -> (r: bool)
            requires next < busy.len(), ensures r ==> forall|k: int| 0 <= k < busy.len() ==> busy[k],
        {
            let mut cpu = next;
            for step in 0..busy.len() { if !busy[cpu] { return false; } cpu = (cpu + 1) % busy.len(); }
            true
        }""",
    "parser": """
        spec fn fields(s: Seq<u8>, at: int) -> Option<int> decreases s.len() - at {
            if at >= s.len() { Some(0) } else if s[at] == 0 { None }
            else { match fields(s, at + 1) { Some(n) => Some(n + s[at]), None => None } }
        }
        fn f(s: &[u8]) -> (r: Option<u64>) ensures r matches Some(n) ==> fields(s@, 0) == Some(n as int) {
            let mut sum = 0u64;
            for at in 0..s.len() { if s[at] == 0 { return None; } sum += s[at] as u64; }
            Some(sum)
        }""",
    "streak": """
        fn f(lost: &Vec<bool>) {
            let mut n = 0usize; for i in 0..lost.len() { if lost[i] { n += 1; } else { n = 0; } }
        }""",
    "previous element": """
        fn f(v: &Vec<u8>) { let mut last = None; for i in 0..v.len() { last = Some(v[i]); } }""",
    "scatter": """
        fn f(order: &Vec<usize>, rank: &mut Vec<usize>)
            requires order@.no_duplicates(), forall|k: int| 0 <= k < order.len() ==> order[k] < old(rank).len(),
        { for i in 0..order.len() { rank.set(order[i], i); } }""",
    "uncounted scan": """
        fn f(used: &Vec<bool>, home: usize) requires home < used.len() {
            let mut slot = home;
            while used[slot] { slot = (slot + 1) % used.len(); if slot == home { return; } }
        }""",
    "large table": """
        const WIDTH: usize = 320;
        const HEIGHT: usize = 200;
        fn f(cells: &mut Vec<u8>) requires old(cells).len() == WIDTH * HEIGHT,
            ensures forall|k: int| 0 <= k < final(cells).len() ==> final(cells)[k] == 32,
        { for y in 0..HEIGHT { for x in 0..WIDTH { cells.set(y * WIDTH + x, 32); } } }""",
    "window": """
        fn f(v: &Vec<u8>, x: u8) requires forall|a: int, b: int| 0 <= a < b < v.len() ==> v[a] <= v[b] {
            let (mut first, mut count) = (0usize, v.len());
            while count > 1 { let half = count / 2; if v[first + half] <= x { first += half; } count -= half; }
        }""",
    "question mark": """
        fn parse(b: u8) -> (r: Option<u8>) ensures r is Some ==> b >= 48 && r == Some((b - 48) as u8) {
            if b >= 48 { Some(b - 48) } else { None }
        }
        fn f(s: &[u8]) -> Option<u8> { for i in 0..s.len() { parse(s[i])?; } None }""",
    "set": """
        fn f(ids: &Vec<u64>, seen: &mut HashSet<u64>) {
            for i in 0..ids.len() { if ids[i] > 2 { seen.insert(ids[i]); } }
        }""",
    "map iterator": """
        fn f(m: &HashMap<u32, u64>) -> (r: u64) ensures forall|id: u32| m@.contains_key(id) ==> m@[id] <= r {
            let mut top = 0;
            for (_, size) in m.iter() { if *size > top { top = *size; } }
            top
        }""",
    "trait": """
        trait Store {
            spec fn cells(&self) -> Seq<u8>;
            fn put(&mut self) ensures final(self).cells() == old(self).cells().push(7);
        }
        fn f<S: Store>(store: &mut S, n: usize) requires old(store).cells().len() == 0 {
            for i in 0..n { store.put(); }
        }""",
    "closure": """
        fn f<F: Fn(u8) -> u8>(v: &Vec<u8>, g: F, Ghost(h): Ghost<spec_fn(u8) -> u8>)
            requires forall|x: u8, y: u8| #[trigger] g.ensures((x,), y) ==> y == h(x)
        { for i in 0..v.len() { if g(v[i]) == 0 { return; } } }""",
    "list": """
        struct Link { id: u64, next: Option<Box<Link>> }
        spec fn holds(l: Option<Box<Link>>, id: u64) -> bool decreases l {
            match l { None => false, Some(link) => link.id == id || holds(link.next, id) }
        }
        fn f(list: &Option<Box<Link>>, id: u64) -> (r: bool) ensures r == holds(*list, id) {
            let mut cursor = list;
            while let Some(link) = cursor { if link.id == id { return true; } cursor = &link.next; }
            false
        }""",
    "callee precondition": """
        fn commit(v: &Vec<u8>) requires forall|k: int| 0 <= k < v.len() ==> v[k] % 2 == 0 {}
        fn f(v: &mut Vec<u8>) { let mut i = 0; while i < v.len() { v.set(i, v[i] / 2 * 2); i += 1; } commit(v); }""",
    "similar function": """
        fn g(a: &Vec<u8>) {
            let mut j = 0;
            while j < a.len() invariant forall|m: int| 0 <= m < j ==> a[m] / 16 < 16 { j += 1; }
        }
        fn f(v: &Vec<u8>) { let mut i = 0; while i < v.len() { i += 1; } }""",
    "false clause": """
        fn f(v: &Vec<u8>) {
            let mut i = 0;
            while i < v.len() && v[i] < 9 invariant forall|k: int| 0 <= k < i ==> v[k] < 3 { i += 1; }
        }""",
    "rotation": """
        spec fn is_small(x: u8) -> bool { x % 5 < 2 }
        fn f(a: u8, b: u8, n: u8) -> (r: u8) requires is_small(a), is_small(b) ensures is_small(r) {
            let (mut x, mut y) = (a, b);
            for _ in 0..n { let t = x; x = y; y = t; }
            x
        }""",
    "mutual recursion": """
        spec fn g(n: nat) -> bool { n > 0 && f((n - 1) as nat) }
        spec fn f(n: nat) -> bool { !g(n) }""",
    "structural recursion": """
        struct Dir { entries: Vec<Dir> }
        fn f(dir: &Dir) { for entry in dir.entries.iter() { f(entry); } }""",
}


def build_crate(text):
    source = f"use vstd::prelude::*;\nuse std::collections::*;\nverus! {{{text}}}\n"
    return build_memory_crate({"lib.rs": source.encode()}, "lib.rs")


def build_context(text):
    crate = build_crate(text)
    return RuleContext(Problem("", crate, crate.functions[-1], SymbolTable(crate, None), None, None, None))


@pytest.mark.parametrize(
    ("program", "rule_id", "expected"),
    [
        ("while let", "exits", "q.len() > 0 ==> q@[0] > budget"),
        ("while let", "measures", "q.len()"),
        ("accessor", "generalised", "0 <= k < kept ==> self.lines[k] > 0"),
        ("round robin", "elements", "(next <= k < next + step || k + busy.len() < next + step) ==> busy[k]"),
        ("parser", "specified", "== fields(s@, 0)->Some_0 } else { !(fields(s@, 0) is Some) }"),
        ("streak", "remembered", "i - n <= k < i ==> lost[k]"),
        ("previous element", "boundary", "i != 0 ==> last == Some(v[i - 1])"),
        ("scatter", "elements", "0 <= k < i ==> rank[order[k] as int] == k"),
        ("uncounted scan", "measures", "used.len() - step_count"),
        ("large table", "elements", "0 <= k < WIDTH * y ==> cells[k] == 32"),
        ("window", "elements", "<= k < v.len() ==> v[k] > x"),
        ("question mark", "elements", "0 <= k < i ==> 48 <= s[k]"),
        ("set", "members", "0 <= k < i && ids[k] > 2 ==> seen@.contains(ids[k])"),
        (
            "set",
            "members",
            "==> (exists|k: int| 0 <= k < i && (ids[k] > 2 && ids[k] == key))",
        ),
        ("map iterator", "generalised", "0 <= k < it.index() ==> m@[*(it.seq()[k]).0] <= top"),
        ("trait", "elements", "store.cells()[k] == 7"),
        ("closure", "elements", "0 <= k < i ==> h(v[k]) != 0"),
        ("list", "generalised", "holds(*cursor, id) == holds(*list, id)"),
        ("list", "measures", "cursor"),
        ("callee precondition", "generalised", "0 <= k < i ==> v[k] % 2 == 0"),
        ("similar function", "adapted", "0 <= m < i ==> v[m] / 16 < 16"),
        ("false clause", "adapted", "0 <= k < i ==> v[k] < 9"),
        ("mutual recursion", "measures", "n, 1nat"),
        ("structural recursion", "measures", "dir"),
    ],
)
def test_the_first_pool_contains_the_candidate(program, rule_id, expected):
    pool = InvariantSearch(build_context(PROGRAMS[program])).build_first_pool()
    texts = [member.text.replace("#[trigger] ", "") for member in pool if member.origin == rule_id]
    assert any(text.endswith(expected) for text in texts), texts


@pytest.mark.parametrize(
    "body", ["if all { LOOP } else { 0 }", "match all { true => { LOOP } false => 0 }", "let last = { LOOP }; last"]
)
def test_a_loop_in_a_nested_block_gets_the_postcondition_as_its_goal(body):
    loop = "let mut i = 0; while i < v.len() && v[i] % 7 == 3 { i += 1; } i"
    context = build_context(f"""
        fn f(v: &Vec<u8>, all: bool) -> (count: usize) ensures forall|k: int| 0 <= k < count ==> v[k] % 7 == 3 {{
            {body.replace("LOOP", loop)}
        }}""")
    goals = [member.text for member in InvariantSearch(context).build_first_pool() if member.origin == "generalised"]
    assert any("0 <= k < i ==> " in goal and "v[k] % 7 == 3" in goal for goal in goals)


def test_an_unproved_candidate_is_strengthened_by_its_weakest_precondition():
    search = InvariantSearch(build_context(PROGRAMS["rotation"]))
    search.build_first_pool(["generalised"])
    *_, last_pool = iter(lambda: search.build_next_pool(State((), ())), [])
    assert "is_small(y)" in [member.text for member in last_pool if member.origin == "strengthened"]


@pytest.mark.parametrize("bits", [0, 0b101101, 0b111111, 0b010010])
def test_merged_paths_cover_every_input(bits):
    branches = "".join(f"if x / {2**bit} % 2 == 1 {{ y += {2**bit}; }}" for bit in range(6))
    context = build_context(f"fn f(x: u8) {{ let mut y = 0u8; {branches} }}")
    paths = SymbolicExecutor(context).execute_block(context.function.body.children, [SymbolicState()])

    def evaluate_term(term):
        return context.interpreter.evaluate_expression(term, {"x": bits})

    taken = [path for path in paths if all(map(evaluate_term, path.conditions))]
    assert len(paths) <= LIMITS.max_paths
    assert [evaluate_term(path.evaluate_term(parse_expression("y"))) for path in taken] == [bits]


def test_a_corrected_clause_keeps_its_position_and_comment():
    text = "fn f(n: u8) { while true invariant n + 1 < 300, /* bound */ true, {} }"
    context = build_context(text)
    [loop] = context.function.body.find("loop")
    stale, _ = Loop(loop).get_clauses("invariant")
    annotations = [
        context.build_annotation(AnnotationKind.REMOVE, stale, ""),
        context.build_annotation(AnnotationKind.INVARIANT, loop, "n + 1 <= 300"),
    ]
    assert text.replace("<", "<=").encode() in render_annotations(context.problem.crate, annotations).files["lib.rs"]


@pytest.mark.verus
@pytest.mark.anyio
async def test_a_list_traversal_and_mutual_recursion_are_proved(runner):
    crate = build_crate(PROGRAMS["list"].replace("fn f", "fn find") + PROGRAMS["mutual recursion"])
    targets = [function for function in crate.functions if function.name != "holds"]
    report = await prove_modularly(crate, targets, (), Session(runner))
    assert {outcome.status for outcome in report.outcomes} == {"proved"}


def test_a_lemma_of_a_bound_is_quantified_over_the_type_parameter():
    context = build_context("""
        trait Version: Sized {
            spec fn precedes(&self, other: &Self) -> bool;
            proof fn chain(a: &Self, b: &Self, c: &Self) requires a.precedes(b), b.precedes(c), ensures a.precedes(c);
        }
        fn f<V: Version>(old_one: V, new_one: V) ensures old_one.precedes(&new_one) {}""")
    [(header, call)] = quantify_lemmas(TacticContext(context))
    assert header.startswith("assert forall|a: V, b: V, c: V|")
    assert call == "V::chain(&a, &b, &c);"
