import json
import os
from types import SimpleNamespace

import pytest

from verulaw.bench import task_runner as attempt_module
from verulaw.bench.score import score_task, summarise_scores
from verulaw.bench.task_runner import dispatch_task
from verulaw.bench.tasks import Task, read_suite
from verulaw.errors import STRICT_RULES_VARIABLE, BadInput, InternalError
from verulaw.search.session import Session
from verulaw.settings import Settings
from verulaw.workers.worker_pool import WorkerPool, WorkerSlot

TASK = Task("task", {"task.rs": b"verus! { fn f() {} }"}, "task.rs")


@pytest.mark.anyio
@pytest.mark.parametrize(("error", "expected"), [(InternalError("rule raised"), ["task"]), (BadInput("syntax"), [])])
async def test_rules_are_strict_and_internal_errors_are_listed(monkeypatch, error, expected):
    async def raise_error(*_arguments):
        raise ExceptionGroup("", [error])

    async def start_worker():
        return SimpleNamespace(run_task=lambda task, listen: task(Session(None, listen)))

    monkeypatch.delenv(STRICT_RULES_VARIABLE)
    monkeypatch.setattr(attempt_module, "prove_crate", raise_error)
    pool = WorkerPool([WorkerSlot(start_worker)], Settings(), max_retries=0)
    result = await dispatch_task(TASK, pool, lambda event: None, recheck=False)
    summary = summarise_scores([score_task(TASK, result.outcomes)])
    assert (summary["errors"], summary["internal_errors"]) == (1, expected)
    assert os.environ[STRICT_RULES_VARIABLE]


@pytest.mark.parametrize("name", ["/crate/a.rs", "../crate/a.rs", "src/../../a.rs"])
def test_suite_cannot_name_file_outside_task_directory(tmp_path, name):
    (tmp_path / "suite.jsonl").write_text(json.dumps({"id": "a", "files": {"lib.rs": "", name: ""}}))
    with pytest.raises(BadInput, match=r"suite\.jsonl:1: .* is outside"):
        read_suite(tmp_path / "suite.jsonl")
