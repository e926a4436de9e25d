"""Delete the attempts and model calls of old runs, and reclaim the disk space."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.store.database import open_database, write_transaction

OLD_RUN_IDS = "SELECT id FROM run JOIN run_state ON run_id = id WHERE seen < :before AND state != 'running'"
OLD_TARGET_FILTER = f"WHERE target_id IN (SELECT id FROM target WHERE run_id IN ({OLD_RUN_IDS}))"


@dataclass(frozen=True)
class DeletedCounts:
    attempts: int
    calls: int
    runs: int


def prune_before(path: Path, before: float, *, whole_runs: bool = False, dry_run: bool = False) -> DeletedCounts:
    """Delete the attempts, model calls and crate snapshots of runs that ended before the time `before`.

    Their targets, proofs and metrics stay, unless `whole_runs` is set.
    """
    command = "SELECT count(*)" if dry_run else "DELETE"

    def delete_rows(rows: str) -> int:
        cursor = connection.execute(f"{command} FROM {rows}", {"before": before})
        return int(cursor.fetchone()[0]) if dry_run else cursor.rowcount

    try:
        with closing(open_database(path)) as connection:
            with write_transaction(connection):
                counts = DeletedCounts(
                    attempts=delete_rows(f"attempt {OLD_TARGET_FILTER}"),
                    calls=delete_rows(f"model_call {OLD_TARGET_FILTER}"),
                    runs=delete_rows(f"run WHERE id IN ({OLD_RUN_IDS})") if whole_runs else 0,
                )
                if not dry_run:
                    connection.execute(
                        f"UPDATE target SET crate_id = NULL WHERE run_id IN ({OLD_RUN_IDS})", {"before": before}
                    )
                    delete_rows("crate WHERE id NOT IN (SELECT crate_id FROM target WHERE crate_id IS NOT NULL)")
                    delete_rows("file WHERE id NOT IN (SELECT value FROM crate, json_each(crate.files))")
            # VACUUM holds an exclusive lock for long. While a run is in progress, the freed pages are reused instead.
            if not dry_run and not connection.execute("SELECT 1 FROM run_state WHERE state = 'running'").fetchall():
                connection.execute("VACUUM")
            return counts
    except (sqlite3.Error, OSError) as error:
        raise BadInput(f"cannot prune {path}: {error}") from error
