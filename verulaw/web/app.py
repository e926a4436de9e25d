"""Serve the pages, read-only and on the loopback interface only."""

import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from sqlmodel import Session
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from verulaw.errors import BadInput
from verulaw.store.reader import NotFound, open_read_session
from verulaw.web import pages
from verulaw.web.render import STATIC_DIRECTORY, templates

PageHandler = Callable[[Request, Session], pages.View | Response]

PAGE_HANDLERS: dict[str, PageHandler] = {
    "/": pages.show_runs,
    "/runs/{id}": pages.show_run,
    "/targets": pages.show_targets,
    "/targets/{id}": pages.show_target,
    "/targets/{id}/patch": pages.download_patch,
    "/attempts/{id}": pages.show_attempt,
    "/calls/{id}": pages.show_call,
    "/diff": pages.compare_attempts,
    "/metrics": pages.show_metrics,
    "/compare": pages.compare_runs,
}
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]  # any other Host header could come from DNS rebinding
CONTENT_SECURITY_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = [
    ("Content-Security-Policy", CONTENT_SECURITY_POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-cache"),
]


def create_server(database: Path) -> uvicorn.Server:
    """Raises BadInput at once if the database cannot be read."""
    with open_read_session(database):
        pass
    for name in templates.list_templates():
        templates.get_template(name)  # compiled now, so that no request waits for it
    routes = [Route(path, _make_endpoint(page, database)) for path, page in PAGE_HANDLERS.items()]
    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=STATIC_DIRECTORY))],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=ALLOWED_HOSTS)],
        exception_handlers={BadInput: _render_error, 404: _render_error},
    )
    return uvicorn.Server(uvicorn.Config(app, headers=HEADERS, log_level="warning", lifespan="off", ws="none"))


def open_loopback_socket(port: int) -> socket.socket:
    """Return a listening loopback socket; `port` 0 selects a free port."""
    return socket.create_server((ALLOWED_HOSTS[0], port))


def _make_endpoint(page: PageHandler, database: Path) -> Callable[[Request], Response]:
    def handle_request(request: Request) -> Response:
        with open_read_session(database) as session:
            result = page(request, session)
            return result if isinstance(result, Response) else _render_view(request, result)

    return handle_request


def _render_error(request: Request, error: Exception) -> Response:
    is_bad_input = isinstance(error, BadInput)
    view = pages.View("error.html", {"message": str(error) if is_bad_input else "there is no such page"})
    return _render_view(request, view, 400 if is_bad_input and not isinstance(error, NotFound) else 404)


def _render_view(request: Request, view: pages.View, status: int = 200) -> Response:
    def build_link(**changes: object) -> str:
        """Return this page's query string with the parameters in `changes` replaced."""
        return "?" + request.url.include_query_params(**changes).query

    values = {"live": False, "path": request.url.path, "build_link": build_link} | view.values
    return HTMLResponse(templates.get_template(view.template).render(values), status)
