"""The browser's request handlers. Each reads the values for one template."""

from typing import Any, NamedTuple, TypeVar

from sqlmodel import Session, SQLModel
from starlette.requests import Request
from starlette.responses import Response

from verulaw.errors import BadInput
from verulaw.proof.compare import compare_review_forms
from verulaw.store import listings
from verulaw.store.metrics import compute_metrics, compute_timing
from verulaw.store.reader import NotFound, find_attempt, find_run, get_review_form
from verulaw.store.tables import ModelCall, Target, TargetSummary

Record = TypeVar("Record", bound=SQLModel)

MAX_SEARCH_WORDS = 50  # SQLite refuses a query that nests 1,000 conditions


class View(NamedTuple):
    template: str
    values: dict[str, Any]


def show_runs(request: Request, session: Session) -> View:
    list_query = _parse_list_query(request, sort="-id")
    return View("runs.html", {"list_query": list_query, "runs": listings.list_runs(session, list_query), "live": True})


def show_targets(request: Request, session: Session) -> View:
    list_query = _parse_list_query(request, sort="-started")
    return View(
        "targets.html", {"list_query": list_query, "targets": listings.list_targets(session, list_query), "live": True}
    )


def show_run(request: Request, session: Session) -> View:
    run = find_run(session, _parse_integer(request.path_params["id"]))
    list_query = _parse_list_query(request, sort="-started")
    page = listings.list_targets(session, list_query, run.id)
    return View("run.html", {"run": run, "list_query": list_query, "targets": page, "live": run.state != "finished"})


def show_target(request: Request, session: Session) -> View:
    target, query = _get_record(request, session, Target), request.query_params
    summary = session.get_one(TargetSummary, target.id)
    stage = query.get("stage", "")
    values = {
        "target": target,
        "summary": summary,
        "stage": stage,
        "counts": listings.count_attempts_by_stage(session, target.id),
        "tree": listings.get_search_tree(session, target.id, stage, _parse_integer(query.get("page", "1"))),
        "calls": listings.list_calls(session, target.id, _parse_integer(query.get("calls", "1"))),
        "live": target.status is None,
    }
    return View("target.html", values)


def download_patch(request: Request, session: Session) -> Response:
    target = _get_record(request, session, Target)
    if not target.diff:
        raise NotFound(f"{target.name} has no accepted patch")
    headers = {"Content-Disposition": 'attachment; filename="proof.patch"'}
    return Response(target.diff, media_type="text/x-diff", headers=headers)


def show_attempt(request: Request, session: Session) -> View:
    attempt = find_attempt(session, request.path_params["id"])
    values = {
        "attempt": attempt,
        "target": session.get_one(Target, attempt.target_id),
        "call": session.get(ModelCall, attempt.call_id) if attempt.call_id else None,
        "children": listings.list_child_attempts(session, attempt.id),
    }
    return View("attempt.html", values)


def show_call(request: Request, session: Session) -> View:
    call = _get_record(request, session, ModelCall)
    return View("call.html", {"call": call, "target": session.get_one(Target, call.target_id)})


def compare_attempts(request: Request, session: Session) -> View:
    pair = [find_attempt(session, prefix) for prefix in _get_parameter_pair(request, "attempt")]
    targets = [session.get_one(Target, attempt.target_id) for attempt in pair]
    return View(
        "diff.html",
        {"pair": pair, "targets": targets, "differences": compare_review_forms(*map(get_review_form, pair))},
    )


def show_metrics(request: Request, session: Session) -> View:
    run_parameter = request.query_params.get("run")
    run = find_run(session, _parse_integer(run_parameter)) if run_parameter else None
    live = run is not None and run.state == "running"
    return View(
        "metrics.html", {"run": run, "metrics": compute_metrics(session, run.id if run else None), "live": live}
    )


def compare_runs(request: Request, session: Session) -> View:
    first, second = pair = [
        find_run(session, number) for number in sorted(map(_parse_integer, _get_parameter_pair(request, "run")))
    ]
    timings = {f"run {run.id}": timing for run in pair if (timing := compute_timing(session, run.id))}
    values = {"pair": pair, "comparison": listings.compare_runs(session, first.id, second.id), "timings": timings}
    return View("compare.html", values)


def _get_record(request: Request, session: Session, table: type[Record]) -> Record:
    if record := session.get(table, request.path_params["id"]):
        return record
    raise NotFound(f"this database holds nothing under the id {request.path_params['id']!r}; it may have been pruned")


def _parse_list_query(request: Request, sort: str) -> listings.ListQuery:
    query = request.query_params
    search = query.get("q", "")
    if len(search.split()) > MAX_SEARCH_WORDS:
        raise BadInput(f"a search can have at most {MAX_SEARCH_WORDS} words")
    return listings.ListQuery(
        search, query.get("status", ""), query.get("sort", sort), _parse_integer(query.get("page", "1"))
    )


def _parse_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a number") from None


def _get_parameter_pair(request: Request, name: str) -> list[str]:
    values = [value.strip() for value in request.query_params.getlist(name) if value.strip()]
    if len(values) != 2:
        raise BadInput(f"choose two {name}s to compare; {len(values)} chosen")
    return values
