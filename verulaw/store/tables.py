"""The schema. A change here needs a new format: see `migrations`."""

from typing import Any

from sqlalchemy import JSON, Index, MetaData, text
from sqlmodel import Field, SQLModel

Json = dict[str, Any]


def _make_default_field(sql: str, **options: Any) -> Any:
    return Field(sa_column_kwargs={"server_default": text(sql)}, **options)


def _make_foreign_key(key: str, **options: Any) -> Any:
    return Field(foreign_key=key, ondelete="CASCADE", **options)


class Table(SQLModel):
    metadata = MetaData()


class Run(Table, table=True):
    __table_args__ = ({"sqlite_autoincrement": True},)  # a pruned run's number is never reused

    id: int = Field(primary_key=True)
    command: str
    label: str
    verus_version: str
    runner: str
    model: str | None
    started: float
    seen: float  # the time of the last heartbeat
    ending: str | None
    verdict: str | None  # a `Status` for the whole command; None for a benchmark or an unfinished run
    errors: list[str] = _make_default_field("'[]'", sa_type=JSON)


class File(Table, table=True):
    """Stored once, however many crates contain it."""

    id: str = Field(primary_key=True)  # the SHA-256 of the text
    text: bytes


class Crate(Table, table=True):
    id: str = Field(primary_key=True)
    root: str
    flags: list[str] = Field(sa_type=JSON)
    files: dict[str, str] = Field(sa_type=JSON)  # the id of each file, by path


class Target(Table, table=True):
    # Lists and totals are answered from this index, without reading the long texts in the rows.
    __table_args__ = (
        Index(
            "ix_target_summary",
            *("run_id", "status", "seconds", "verus_runs", "calls", "prompt_tokens", "reply_tokens"),
            *("started", "name", "task", "id"),
        ),
    )

    id: str = Field(primary_key=True)
    run_id: int = _make_foreign_key("run.id")
    name: str
    task: str | None
    status: str | None  # None until its search ends
    started: float
    seconds: float = _make_default_field("0")
    verus_runs: int = _make_default_field("0")
    calls: int = _make_default_field("0")
    prompt_tokens: int = _make_default_field("0")
    reply_tokens: int = _make_default_field("0")
    runner: str = _make_default_field("''")
    progress: str = _make_default_field("''")
    file: str = _make_default_field("''")
    key: str = _make_default_field("''", index=True)
    source: str = _make_default_field("''")
    diff: str = _make_default_field("''")
    annotations: list[Json] = _make_default_field("'[]'", sa_type=JSON)
    open: list[Json] = _make_default_field("'[]'", sa_type=JSON)
    established: list[str] = _make_default_field("'[]'", sa_type=JSON)
    notes: list[str] = _make_default_field("'[]'", sa_type=JSON)
    counterexample: Json | None = Field(sa_type=JSON)
    crate_id: str | None  # None once its run is pruned
    line: int = _make_default_field("0")  # of `source` in `file`; 0 if unknown
    missing: list[str] = _make_default_field("'[]'", sa_type=JSON)


class ModelCall(Table, table=True):
    __tablename__ = "model_call"

    id: str = Field(primary_key=True)
    target_id: str = _make_foreign_key("target.id", index=True)
    purpose: str
    recorded: float
    seconds: float
    prompt_tokens: int
    reply_tokens: int
    prompt: str
    reply: str


class Attempt(Table, table=True):
    __table_args__ = (Index("ix_attempt_stage", "target_id", "stage"),)

    id: str = Field(primary_key=True)
    target_id: str = _make_foreign_key("target.id")
    parent_id: str | None = Field(index=True)  # no foreign key: an attempt may end, and be recorded, before its parent
    call_id: str | None
    origin: str
    round: int
    stage: str
    verdict: str | None
    belief: float | None
    score: float | None
    recorded: float
    seconds: float
    review_hash: str
    reason: str
    diff: str
    annotations: list[Json] = Field(sa_type=JSON)
    review: list[Json] = Field(sa_type=JSON)
    diagnostics: list[Json] = Field(sa_type=JSON)
    reply: str | None


class Tally(Table, table=True):
    """One run's contribution to a mean; see `tallies`."""

    __table_args__ = (
        Index("ix_tally_sums", "metric", "bucket", "total", "count"),
        {"sqlite_with_rowid": False},
    )

    run_id: int = _make_foreign_key("run.id", primary_key=True)
    metric: str = Field(primary_key=True)
    bucket: str = Field(primary_key=True)
    total: float
    count: int


class RuleUse(Table, table=True):
    """The number of annotations that a rule contributed to a target's accepted proof."""

    __tablename__ = "rule_use"
    __table_args__ = ({"sqlite_with_rowid": False},)

    rule: str = Field(primary_key=True)
    target: str = Field(primary_key=True)
    run_id: int = _make_foreign_key("run.id", primary_key=True, index=True)
    annotations: int


class View(SQLModel):
    metadata = MetaData()


class RunSummary(View, table=True):
    __tablename__ = "run_summary"

    id: int = Field(primary_key=True)
    command: str
    label: str
    model: str | None
    verus_version: str
    runner: str
    state: str  # running, finished or interrupted
    started: float
    seconds: float
    targets: int
    proved: int
    verified: int
    verus_runs: int
    tokens: int
    open: int
    refuted: int
    verdict: str | None
    errors: list[str] = Field(sa_type=JSON)


class TargetSummary(View, table=True):
    __tablename__ = "target_summary"

    id: str = Field(primary_key=True)
    run_id: int
    name: str
    task: str | None
    status: str  # a `Status`, or running or interrupted
    started: float
    seconds: float
    verus_runs: int
    calls: int
    tokens: int
