"""Look up results of earlier runs: a proof to replay, the finished benchmark tasks, and targets to train on."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path

from verulaw.events import Counterexample, Obligation, Outcome, Snapshot, Spend, Status
from verulaw.proof.annotation import Annotation
from verulaw.store.annotation_json import decode_annotation
from verulaw.store.database import is_missing_or_empty, open_database


def get_cached_proof(path: Path, key: str) -> tuple[Annotation, ...] | None:
    """Return the latest proof accepted under the `TargetStarted.key` `key`. It must pass acceptance again."""
    query = "SELECT annotations FROM target WHERE key = ? AND status = 'proved' ORDER BY rowid DESC LIMIT 1"
    rows = _select_rows(path, query, key)
    return _decode_annotations(rows[0]) if rows else None


def get_finished_tasks(
    path: Path, label: str, verus_version: str, model: str | None = None
) -> dict[str, list[Outcome]]:
    """Return each task's outcomes from the latest matching run in which all of its started targets finished."""
    query = (
        "SELECT target.* FROM run JOIN target ON run_id = run.id "
        "WHERE label = ? AND verus_version = ? AND model IS ? AND task IS NOT NULL ORDER BY run_id, target.rowid"
    )
    rows_by_run_and_task: defaultdict[tuple[int, str], list[sqlite3.Row]] = defaultdict(list)
    for row in _select_rows(path, query, label, verus_version, model):
        rows_by_run_and_task[row["run_id"], row["task"]].append(row)
    latest = {task: rows for (_, task), rows in rows_by_run_and_task.items() if all(row["status"] for row in rows)}
    return {task: list(map(_decode_outcome, rows)) for task, rows in latest.items()}


def list_searched_targets(path: Path) -> list[tuple[str, Snapshot]]:
    """Return each target that needed a proof, with its latest crate. Raises BadInput, sqlite3.Error or OSError."""
    query = (
        "SELECT name, file, root, flags, files, max(started) FROM target JOIN crate ON crate.id = crate_id "
        "WHERE status IN ('proved', 'open') GROUP BY name, source ORDER BY name, source"
    )
    with closing(open_database(path)) as connection:
        read_file = cache(lambda key: connection.execute("SELECT text FROM file WHERE id = ?", (key,)).fetchone()[0])
        targets = []
        for name, target_file, root, flags, file_ids, _ in connection.execute(query).fetchall():
            files = {file: read_file(file_id) for file, file_id in json.loads(file_ids).items()}
            name_in_crate = "::".join([target_file, *name.split("::")[1:]])
            targets.append((name_in_crate, Snapshot(root, files, tuple(json.loads(flags)))))
        return targets


def _select_rows(path: Path, query: str, *parameters: str | None) -> list[sqlite3.Row]:
    """Return no rows if the database is unreadable; the Recorder reports that."""
    try:
        if is_missing_or_empty(path):
            return []
        with closing(open_database(path)) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(query, parameters).fetchall()
    except (sqlite3.Error, OSError):
        return []


def _decode_annotations(row: sqlite3.Row) -> tuple[Annotation, ...]:
    return tuple(map(decode_annotation, json.loads(row["annotations"])))


def _decode_outcome(row: sqlite3.Row) -> Outcome:
    example = json.loads(row["counterexample"] or "null")
    return Outcome(
        target_id=row["id"],
        name=row["name"],
        status=Status(row["status"]),
        seconds=row["seconds"],
        verus_runs=row["verus_runs"],
        runner=row["runner"],
        annotations=_decode_annotations(row),
        diff=row["diff"],
        open=tuple(Obligation(**obligation) for obligation in json.loads(row["open"])),
        established=tuple(json.loads(row["established"])),
        missing=tuple(json.loads(row["missing"])),
        notes=tuple(json.loads(row["notes"])),
        counterexample=example and Counterexample(**example | {"broken": Obligation(**example["broken"])}),
        spend=Spend(row["calls"], row["prompt_tokens"], row["reply_tokens"]),
    )
