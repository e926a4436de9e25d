"""A small task, and helpers that build model replies for it."""

from verulaw.generators.protocol import Problem
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verus_runner.installation import inspect_installation, locate_verus

HEAD = """fn zeros(size: usize) -> (made: Vec<u8>)
    ensures
        made.len() == size,
        forall|k: int| 0 <= k < size ==> made[k] == 0,
{
    let mut made: Vec<u8> = Vec::new();
    let mut i: usize = 0;
    while i < size
"""
TAIL = """    {
        made.push(0);
        i += 1;
    }
    made
}
"""
BOUNDS = ("i <= size", "made.len() == i")
CONTENT = "forall|k: int| 0 <= k < i ==> made[k] == 0"


def wrap_in_file(code):
    return f"use vstd::prelude::*;\nverus! {{\n{code}}}\n"


def format_zeros(*invariants):
    clauses = "".join(f"            {invariant},\n" for invariant in invariants)
    return HEAD + ("        invariant\n" if invariants else "") + clauses + TAIL


def get_installed_vstd():
    return inspect_installation(locate_verus()).vstd


def make_problem(code=None, listen=lambda event: None, vstd=None):
    crate = build_memory_crate({"lib.rs": wrap_in_file(code or format_zeros()).encode()}, "lib.rs")
    return Problem("target", crate, crate.functions[-1], SymbolTable(crate, vstd), listen, None, None)


def make_error_response(message, status=400, **headers):
    return status, {"error": {"message": message}}, {"retry-after-ms": "1", **headers}
