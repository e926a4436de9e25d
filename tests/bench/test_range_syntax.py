from verulaw.bench.range_syntax import rewrite_to_range_syntax
from verulaw.bench.tasks import Task

SOURCE = """verus! {
spec fn middle(s: Seq<u8>, i: int) -> Seq<u8> { s.take(i).skip(1) + s.subrange(0, s.skip(i).len() as int) }
fn count(v: &Vec<u8>) requires v@.take(2) == v@, { let _ = v.iter().take(2); assert(v@.skip(0) == v@); }
}"""


def rewrite_source(source):
    return rewrite_to_range_syntax(Task("", {"task.rs": source.encode()}, "task.rs")).files["task.rs"].decode()


def test_all_ghost_calls_and_no_executable_calls_are_rewritten():
    result = rewrite_source(SOURCE)
    assert "{ s[..i][1..] + s[0..s[i..].len()] }" in result
    assert "requires v@[..2] == v@, { let _ = v.iter().take(2); assert(v@[0..] == v@); }" in result


def test_method_that_the_task_defines_is_kept():
    result = rewrite_source(SOURCE + " struct Pool; impl Pool { fn take(&self, n: u8) {} }")
    assert "s.take(i)[1..]" in result
