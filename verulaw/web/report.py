"""One run as a single page that needs no server, script or other file."""

from collections.abc import Iterator

from markupsafe import Markup
from sqlmodel import Session, col, select

from verulaw.events import CLOSED_STATUSES
from verulaw.store.listings import get_search_tree
from verulaw.store.metrics import compute_metrics
from verulaw.store.tables import RunSummary, Target
from verulaw.web.render import STATIC_DIRECTORY, templates


def render_report(session: Session, run: RunSummary) -> Iterator[str]:
    """Yield the page in chunks, with the unproved targets first."""
    targets = session.exec(select(Target).where(Target.run_id == run.id).order_by(col(Target.started))).all()
    return templates.get_template("report.html").generate(
        run=run,
        metrics=compute_metrics(session, run.id),
        targets=sorted(targets, key=lambda target: target.status in CLOSED_STATUSES),
        get_tree=lambda target: get_search_tree(session, target.id),
        style=Markup((STATIC_DIRECTORY / "style.css").read_text(encoding="utf-8")),
    )
