"""The model of traits, closures and external types: runs complete, and they satisfy the contracts."""

import pytest

from verulaw.interpreter import Interpreter, definitions
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate

PROGRAMS = {
    "mutable trait": """
        trait Tape {
            spec fn cells(&self) -> Seq<u8>;
            fn append(&mut self, cell: u8) -> (r: Result<(), ()>)
                ensures match r {
                    Ok(_) => final(self).cells() == old(self).cells().push(cell),
                    Err(_) => final(self).cells() == old(self).cells(),
                };
        }
        fn f<T: Tape>(tape: &mut T, n: u8) -> (r: Result<(), ()>)
            ensures r is Ok ==> final(tape).cells().len() == old(tape).cells().len() + n,
        { for i in 0..n { tape.append(i)?; } Ok(()) }""",
    "trait with a law": """
        trait Rank: Sized {
            spec fn below(&self, other: &Self) -> bool;
            proof fn chain(a: &Self, b: &Self, c: &Self) requires a.below(b), b.below(c), ensures a.below(c);
            fn is_below(&self, other: &Self) -> (r: bool) ensures r == self.below(other);
        }
        fn f<R: Rank>(v: &Vec<R>) -> (r: bool) ensures r && v.len() > 1 ==> v[0].below(&v[v.len() - 1]) {
            let mut rises = true;
            for i in 1..v.len() { rises = v[i - 1].is_below(&v[i]) && rises; }
            rises
        }""",
    "closure": """
        fn f<F: Fn(u8) -> u8>(v: &Vec<u8>, g: F) -> (r: u8)
            requires forall|x: u8| g.requires((x,)), forall|x: u8, y: u8| g.ensures((x,), y) ==> y == x / 2,
            ensures v.len() > 0 ==> r == v@.last() / 2,
        { let mut r = 0; for x in v.iter() { r = g(*x); } r }""",
    "external type": """
        #[verifier::external_body]
        struct Locks { raw: usize }
        impl Locks {
            uninterp spec fn view(&self) -> Set<u8>;
            #[verifier::external_body]
            fn acquire(&mut self, id: u8) ensures final(self)@ == old(self)@.insert(id) {}
        }
        fn f(locks: &mut Locks, ids: &[u8]) ensures final(locks)@ == old(locks)@ + ids@.to_set() {
            for id in ids.iter() { locks.acquire(*id); }
        }""",
    "borrowed element": """
        struct Timer { ticks: u8 }
        fn f(timers: &mut Vec<Timer>)
            ensures forall|i: int| 0 <= i < final(timers).len() ==> final(timers)[i].ticks == 0,
        { for i in 0..timers.len() { let timer = &mut timers[i]; timer.ticks = 0; } }""",
}


def make_interpreter(text):
    crate = build_memory_crate({"lib.rs": f"verus! {{ {text} }}".encode()}, "lib.rs")
    interpreter = Interpreter(crate, crate.functions[-1])
    interpreter.enable_model()
    return interpreter


@pytest.mark.parametrize("program", PROGRAMS)
def test_runs_iterate_and_satisfy_the_postconditions(program):
    runs = [run for run in make_interpreter(PROGRAMS[program]).sample_runs() if not run.exceeded_step_limit]
    assert [run.failure for run in runs if run.failure] == []
    assert sum(any(visit.iteration >= 2 for visit in run.visits) for run in runs) >= 8


def test_a_trait_whose_lemma_no_model_satisfies_is_not_modelled():
    text = """
        trait Unit { spec fn size(&self) -> nat; proof fn is_page(&self) ensures self.size() == 4096; }
        fn f<U: Unit>(unit: U) {}"""
    assert not make_interpreter(text).program.has_model


def test_sampling_unfolds_no_large_argument(monkeypatch):
    source = """verus! {
    spec fn reaches_seven(n: int, depth: nat) -> bool decreases depth {
        if depth == 0 { n == 7 } else { reaches_seven(n + n + n + n, (depth - 1) as nat) }
    }
    proof fn target(n: int) requires reaches_seven(n, 6) {}
    }"""
    sizes, substitute_arguments = [], definitions._substitute_arguments

    def record_sizes(function, body, arguments):
        sizes.extend(argument.size for argument in arguments)
        return substitute_arguments(function, body, arguments)

    monkeypatch.setattr(definitions, "_substitute_arguments", record_sizes)
    crate = build_memory_crate({"lib.rs": source.encode()}, "lib.rs")
    assert Interpreter(crate, crate.functions[-1]).make_input_sampler(seed=1).sample_state() is None
    assert 10 < max(sizes) <= LIMITS.unfolded_argument_size
