"""The templates, with everything escaped unless it was built as Markup."""

from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from verulaw.events import Stage, Status
from verulaw.report.terminal import format_count
from verulaw.web import code, plots

STATIC_DIRECTORY = Path(__file__).with_name("static")


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "duration": format_duration,
    "timestamp": lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}",
    "number": "{:,}".format,
    "percent": "{:.1%}".format,
    "score": lambda value: "" if value is None else f"{value:.2f}",
    "count_of": format_count,
}
templates.globals |= {"code": code, "plots": plots, "stages": list(Stage), "statuses": list(Status)}
