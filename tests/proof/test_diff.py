import random
import shutil
import subprocess

import pytest

from verulaw.proof.diff import format_unified_diff


def test_small_change_matches_git_format():
    before = b"".join(b"%d\n" % n for n in range(20))
    diff = format_unified_diff(
        {"a.rs": before, "b.rs": b"x"}, {"a.rs": before.replace(b"\n9\n", b"\n9\nnew\n"), "b.rs": b"x"}
    )
    assert diff == "--- a/a.rs\n+++ b/a.rs\n@@ -8,6 +8,7 @@\n 7\n 8\n 9\n+new\n 10\n 11\n 12\n"


def test_long_file_of_repeated_lines_gives_a_short_diff():
    lines = [b"}\n", b"\n"] * 20_000
    after = b"".join([*lines[:7], b"a\n", *lines[7:-9], b"b\n", *lines[-9:]])
    assert format_unified_diff({"f": b"".join(lines)}, {"f": after}).count("\n") == 2 + 2 * 8


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_applies_it_byte_for_byte(tmp_path):
    rng, before, after = random.Random(6), {}, {}
    for number in range(60):
        end = rng.choice([b"\n", b"\r\n"])
        lines = [
            rng.choice([b"}", b"", b"\tx\x0c\r y", "é\u2028".encode(), b"%d" % n]) + end
            for n in range(rng.choice([1, 30, 900]))
        ]
        edited = list(lines)
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(edited) + 1)
            edited[at : at + rng.randint(0, 2)] = [b"new" + end] * rng.randint(0, 3)
        name = rng.choice(["a{}.rs", "with space{}.rs", 'é"{}.rs']).format(number)
        mark = rng.choice([b"", b"\xef\xbb\xbf"])
        before[name], after[name] = (
            mark + b"".join(rows).removesuffix(rng.choice([b"", end])) for rows in (lines, edited)
        )
        (tmp_path / name).write_bytes(before[name])
    patch = format_unified_diff(before, after).encode()
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in after} == after
