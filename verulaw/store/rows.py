"""Convert events to rows. The columns are named after the events' fields, and `tables` declares them."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from hashlib import sha256
from typing import Any

from verulaw.events import Attempt, Event, ModelCall, Outcome, Progress, RunStarted, Snapshot, Status, TargetStarted
from verulaw.proof.annotation import Annotation
from verulaw.store.annotation_json import encode_annotation
from verulaw.store.tallies import Metric, Sample, compute_tallies


@dataclass(frozen=True)
class RunVerdict:
    """The result of a whole command."""

    verdict: Status
    errors: tuple[str, ...]


class RowWriter:
    """Writes the events of one run after another. The caller holds the transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._run_id: int | None = None
        self._target_keys: dict[str, str] = {}  # by target id: its identity across runs
        self._samples: defaultdict[str, dict[str, Sample]] = defaultdict(dict)
        self._last_crate: tuple[Snapshot | None, str] = None, ""

    def write_event(self, event: Event | RunVerdict, now: float) -> None:
        row = _get_stored_fields(event)
        match event:
            case RunStarted():
                self.update_run(now, "finished")
                self._run_id = self._upsert_row("run", row | {"started": now, "seen": now})
            case RunVerdict():
                self._execute_statement(
                    "UPDATE run SET verdict = ?, errors = ? WHERE id = ?", *row.values(), self._run_id
                )
            case TargetStarted():
                self._target_keys[event.target_id] = f"{event.task}: {event.name}" if event.task else event.name
                crate = row.pop("crate")
                self._upsert_target(row | {"crate_id": crate and self._store_crate(crate)}, now)
            case Progress():
                self._execute_statement("UPDATE target SET progress = ? WHERE id = ?", event.text, event.target_id)
            case ModelCall():
                spend = row.pop("spend")
                tokens = {"prompt_tokens": spend.prompt_tokens, "reply_tokens": spend.reply_tokens}
                self._upsert_row("model_call", row | tokens | {"recorded": now})
            case Attempt():
                self._samples[event.target_id][event.id] = Sample.from_attempt(event)
                self._upsert_row("attempt", row | {"recorded": now})
            case Outcome():
                del row["partial_proof"], row["rule_seconds"]
                del row["search_seconds"], row["baseline_seconds"], row["acceptance_seconds"]
                spend = row.pop("spend")
                self._upsert_target(row | _get_stored_fields(spend) | {"progress": ""}, now)
                self._update_metrics(event)

    def update_run(self, now: float, ending: str | None) -> None:
        """Record a heartbeat at `now`, and the run's `ending` if it has ended."""
        self._execute_statement("UPDATE run SET seen = ?, ending = ? WHERE id = ?", now, ending, self._run_id)

    def _upsert_target(self, row: dict[str, Any], now: float) -> None:
        row["id"] = row.pop("target_id")
        self._upsert_row("target", row | {"run_id": self._run_id, "started": now}, preserved_column="started")

    def _store_crate(self, crate: Snapshot) -> str:
        """Return the id of `crate`. Its targets are consecutive, so it is hashed once."""
        if crate != self._last_crate[0]:
            files = {name: sha256(text).hexdigest() for name, text in crate.files.items()}
            texts = ((files[name], text) for name, text in crate.files.items())
            self._connection.executemany("INSERT OR IGNORE INTO file VALUES (?, ?)", texts)
            key = sha256(repr((crate.root, crate.flags, sorted(files.items()))).encode()).hexdigest()
            self._execute_statement(
                "INSERT OR IGNORE INTO crate VALUES (?, ?, ?, ?)", key, crate.root, crate.flags, files
            )
            self._last_crate = crate, key
        return self._last_crate[1]

    def _update_metrics(self, outcome: Outcome) -> None:
        tallies = [*compute_tallies(list(self._samples.pop(outcome.target_id, {}).values()))]
        tallies += [(Metric.RULE_SECONDS, rule, seconds) for rule, seconds in outcome.rule_seconds.items()]
        for metric, bucket, value in tallies:
            self._execute_statement(
                "INSERT INTO tally VALUES (?, ?, ?, ?, 1) ON CONFLICT (run_id, metric, bucket) "
                "DO UPDATE SET total = total + excluded.total, count = count + 1",
                *(self._run_id, metric, bucket, value),
            )
        target_key = self._target_keys.pop(outcome.target_id, outcome.name)
        if outcome.status is Status.PROVED:
            for rule, count in Counter(filter(None, (annotation.origin for annotation in outcome.annotations))).items():
                self._execute_statement(
                    "INSERT OR REPLACE INTO rule_use VALUES (?, ?, ?, ?)", rule, target_key, self._run_id, count
                )

    def _upsert_row(self, table: str, row: dict[str, Any], preserved_column: str = "") -> int | None:
        """Insert `row`. If its id exists, update all columns except `preserved_column`."""
        columns = ", ".join(f'"{name}"' for name in row)
        updates = ", ".join(f'"{name}" = excluded."{name}"' for name in row if name not in ("id", preserved_column))
        placeholders = ", ".join("?" * len(row))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({placeholders}) ON CONFLICT (id) DO UPDATE SET {updates}"
        return self._execute_statement(statement, *row.values()).lastrowid

    def _execute_statement(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, [_encode_value(value) for value in values])


def _get_stored_fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Annotation):
        return encode_annotation(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _encode_value(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else json.dumps(value, default=_get_stored_fields, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # a reply or a file name may hold a lone surrogate
