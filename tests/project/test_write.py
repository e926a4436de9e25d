import resource
import signal

import pytest

from verulaw.errors import BadInput
from verulaw.project.write import Change, write_changes
from verus_runner import Unavailable


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "a.rs", tmp_path / "b.rs"]
    for path in paths:
        path.write_bytes(b"old\r\n")
    return paths


def test_mode_and_links_are_kept(files, tmp_path):
    files[0].chmod(0o750)
    (link := tmp_path / "link.rs").symlink_to("a.rs")
    write_changes({link: Change(b"old\r\n", b"new\r\n")})
    assert link.is_symlink()
    assert (files[0].read_bytes(), files[0].stat().st_mode & 0o777) == (b"new\r\n", 0o750)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.rs", "b.rs", "link.rs"]


def test_one_modified_file_prevents_all_writes(files):
    files[1].write_bytes(b"edited")
    with pytest.raises(BadInput, match=r"b\.rs was edited meanwhile"):
        write_changes(dict.fromkeys(files, Change(b"old\r\n", b"new")))
    assert [path.read_bytes() for path in files] == [b"old\r\n", b"edited"]


def test_the_same_proof_may_be_written_twice(files):
    for _ in range(2):
        write_changes({files[0]: Change(b"old\r\n", b"new")})
    assert files[0].read_bytes() == b"new"


def test_failed_write_leaves_files_unchanged(files, tmp_path):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(Unavailable, match="cannot write"):
            write_changes({files[0]: Change(b"old\r\n", b"new"), files[1]: Change(b"old\r\n", bytes(2 << 20))})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.rs": b"old\r\n", "b.rs": b"old\r\n"}


def test_temporary_file_of_a_killed_writer_is_removed(files, tmp_path):
    (tmp_path / ".verulaw-a1b2c3d4.tmp").write_bytes(b"partial")
    write_changes({files[0]: Change(b"old\r\n", b"new\r\n")})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.rs", "b.rs"]
