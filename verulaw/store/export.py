"""Write a table as JSON lines or CSV, a row at a time."""

import csv
import json
from typing import Any, TextIO

from sqlalchemy import select
from sqlmodel import Session, col

from verulaw.store.tables import Attempt, ModelCall, RunSummary, Target

FORMULA_PREFIXES = ("=", "+", "-", "@")


def write_table(session: Session, table: str, run_id: int | None, output: TextIO, *, as_csv: bool) -> None:
    """Write `table` (runs, targets, attempts or calls) to `output`, for one run or, with None, for all."""
    rows = session.connection().execute(_build_query(table, run_id))
    if as_csv:
        writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)  # quoted, for spreadsheets that split at `;`
        writer.writerow(rows.keys())
        writer.writerows(map(_format_cell, row) for row in rows)
    else:
        output.writelines(json.dumps(dict(row)) + "\n" for row in rows.mappings())


def _build_query(table: str, run_id: int | None) -> Any:
    query: Any
    if table == "runs":
        query = select(RunSummary).order_by(col(RunSummary.id))
        return query if run_id is None else query.where(RunSummary.id == run_id)
    if table == "targets":
        query = select(Target).order_by(col(Target.run_id), col(Target.started))
    else:
        model = Attempt if table == "attempts" else ModelCall
        query = select(model, col(Target.run_id), col(Target.name).label("target"), col(Target.task))
        query = query.join(Target).order_by(col(model.recorded))
    return query if run_id is None else query.where(Target.run_id == run_id)


def _format_cell(value: object) -> object:
    """Return `value` for a CSV cell. A leading apostrophe keeps a spreadsheet from evaluating text as a formula."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.lstrip().startswith(FORMULA_PREFIXES) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value
