"""Pages of runs, targets and attempts, and the comparison of two runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Row, func, literal_column, or_, select
from sqlmodel import Session, col

from verulaw.errors import BadInput
from verulaw.events import CLOSED_STATUSES, Status
from verulaw.store.tables import Attempt, ModelCall, RunSummary, TargetSummary

Item = TypeVar("Item")

PAGE_SIZE = 50  # about two screens
TREE_PAGE_SIZE = 200  # a page of attempts holds nearly any whole search, and still renders in milliseconds


@dataclass(frozen=True)
class ListQuery:
    """The filters, order and page number of a list."""

    search: str = ""
    status: str = ""
    sort: str = "-started"  # a column; a leading minus means descending order
    page: int = 1


@dataclass(frozen=True)
class Page(Generic[Item]):
    rows: Sequence[Item]
    total: int
    number: int
    page_count: int


class TreeRow(NamedTuple):
    attempt: Row[Any]
    depth: int


class TaskResult(NamedTuple):
    target_id: str  # a target that was not proved, if there is one
    status: str
    seconds: float


@dataclass(frozen=True)
class RunComparison:
    """The tasks that only the second run proved (`won`) or only the first (`lost`), among those that both finished."""

    first: dict[str, TaskResult]
    second: dict[str, TaskResult]
    won: list[str]
    lost: list[str]
    both_count: int
    neither_count: int
    unshared_count: int


def list_runs(session: Session, list_query: ListQuery) -> Page[Row[Any]]:
    filters = _build_search_filters(
        list_query.search, RunSummary.label, RunSummary.command, RunSummary.model, RunSummary.verus_version
    )
    if list_query.status:
        filters.append(RunSummary.state == list_query.status)
    return _list_summaries(session, RunSummary, filters, list_query)


def list_targets(session: Session, list_query: ListQuery, run: int | None = None) -> Page[Row[Any]]:
    filters = _build_search_filters(list_query.search, TargetSummary.name, TargetSummary.task)
    if list_query.status:
        filters.append(TargetSummary.status == list_query.status)
    if run is not None:
        filters.append(TargetSummary.run_id == run)
    return _list_summaries(session, TargetSummary, filters, list_query)


def list_calls(session: Session, target: str, page: int = 1) -> Page[Row[Any]]:
    columns = _get_columns(ModelCall, "id purpose seconds prompt_tokens reply_tokens")
    return _select_page(session, columns, literal_column("rowid"), [ModelCall.target_id == target], [], page, PAGE_SIZE)


def count_attempts_by_stage(session: Session, target: str) -> dict[str, int]:
    query = select(col(Attempt.stage), func.count()).where(col(Attempt.target_id) == target).group_by(Attempt.stage)
    return dict(session.connection().execute(query).all())


def get_search_tree(session: Session, target: str, stage: str = "", page: int = 1) -> Page[TreeRow]:
    """Return a page of attempts in recording order, each moved under its parent if that is on the page."""
    filters = [Attempt.target_id == target, *([Attempt.stage == stage] if stage else [])]
    attempts = _list_attempts(session, filters, page)
    ids_on_page = {row.id for row in attempts.rows}
    children: defaultdict[str | None, list[Row[Any]]] = defaultdict(list)
    for row in attempts.rows:
        children[row.parent_id if row.parent_id in ids_on_page else None].append(row)
    tree_rows = []
    stack = [TreeRow(row, 0) for row in reversed(children[None])]
    while stack:
        tree_rows.append(tree_row := stack.pop())
        stack += [TreeRow(row, tree_row.depth + 1) for row in reversed(children[tree_row.attempt.id])]
    return Page(tree_rows, attempts.total, attempts.number, attempts.page_count)


def list_child_attempts(session: Session, attempt: str) -> Page[Row[Any]]:
    return _list_attempts(session, [Attempt.parent_id == attempt], 1)


def compare_runs(session: Session, first_run: int, second_run: int) -> RunComparison:
    first, second = _get_task_results(session, first_run), _get_task_results(session, second_run)
    groups: defaultdict[tuple[bool, bool], list[str]] = defaultdict(list)
    for task in sorted(first.keys() & second.keys()):
        groups[first[task].status in CLOSED_STATUSES, second[task].status in CLOSED_STATUSES].append(task)
    return RunComparison(
        first,
        second,
        won=groups[False, True],
        lost=groups[True, False],
        both_count=len(groups[True, True]),
        neither_count=len(groups[False, False]),
        unshared_count=len(first.keys() ^ second.keys()),
    )


def _get_task_results(session: Session, run: int) -> dict[str, TaskResult]:
    """A task is proved if all its targets are; outside a benchmark, a target is a task."""
    query = select(*_get_columns(TargetSummary, "id task name status seconds")).where(col(TargetSummary.run_id) == run)
    tasks: dict[str, TaskResult] = {}
    unfinished = set()
    for target, task, name, status, seconds in session.connection().execute(query).all():
        task = task or name
        if status in ("running", "interrupted"):
            unfinished.add(task)
        if earlier := tasks.get(task):
            seconds += earlier.seconds
            if earlier.status not in CLOSED_STATUSES or status == Status.VERIFIED:
                target, status = earlier.target_id, earlier.status
        tasks[task] = TaskResult(target, status, seconds)
    return {task: result for task, result in tasks.items() if task not in unfinished}


def _list_attempts(session: Session, filters: list[Any], page: int) -> Page[Row[Any]]:
    columns = _get_columns(Attempt, "id parent_id origin round stage verdict belief score seconds")
    first_error = func.json_extract(Attempt.diagnostics, "$[0].message")
    columns.append(func.coalesce(func.nullif(Attempt.reason, ""), first_error, "").label("reason"))
    columns.append(func.json_array_length(Attempt.annotations).label("size"))
    return _select_page(session, columns, literal_column("rowid"), filters, [], page, TREE_PAGE_SIZE)


def _get_columns(table: Any, names: str) -> list[Any]:
    return [getattr(table, name) for name in names.split()]


def _build_search_filters(words: str, *columns: Any) -> list[Any]:
    """Return filters that require each of `words` to occur in one of `columns`."""
    return [or_(*(column.contains(word, autoescape=True) for column in columns)) for word in words.split()]


def _list_summaries(session: Session, view: Any, filters: list[Any], list_query: ListQuery) -> Page[Row[Any]]:
    columns = view.__table__.columns
    name = list_query.sort.removeprefix("-")
    if name not in columns:
        raise BadInput(f"cannot sort by {name!r}; the columns are {', '.join(columns.keys())}")
    order = [columns[name], *([columns["name"]] if name == "task" else [])]
    if list_query.sort.startswith("-"):
        order = [column.desc() for column in order]
    return _select_page(session, list(columns), columns["id"], filters, order, list_query.page, PAGE_SIZE)


def _select_page(
    session: Session, columns: list[Any], key: Any, filters: list[Any], order: list[Any], number: int, size: int
) -> Page[Row[Any]]:
    """Select the keys first, so that only the rows on page `number` are read and aggregated."""
    connection, table = session.connection(), columns[0].table
    total = connection.execute(select(func.count()).select_from(table).where(*filters)).scalar_one()
    page_count = max(1, ceil(total / size))
    number = min(max(number, 1), page_count)
    keys = select(key).select_from(table).where(*filters).order_by(*order, key).limit(size).offset((number - 1) * size)
    rows = select(*columns).where(key.in_(connection.execute(keys).scalars().all())).order_by(*order, key)
    return Page(connection.execute(rows).all(), total, number, page_count)
