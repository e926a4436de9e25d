import threading
from contextlib import contextmanager

import pytest

from tests.store.history import RUN, make_model_search, make_refuted_search, make_rule_search, record_events
from verulaw.web.app import create_server, open_loopback_socket


@contextmanager
def serve_database(db):
    server, listener = create_server(db), open_loopback_socket(0)
    port = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def markup():
    return """</pre></title>"'><b id="injected">{{ 7 * 7 }}</b>"""


@pytest.fixture(scope="session")
def recorded_db(tmp_path_factory, markup):
    """Two runs of one suite; the second wins `two` and loses `three`. The words of every failure are markup."""
    db = tmp_path_factory.mktemp("web") / "results.db"
    record_events(
        db,
        RUN,
        *make_rule_search("a", "one"),
        *make_refuted_search("b", "two", markup),
        *make_rule_search("c", "three"),
    )
    record_events(
        db,
        RUN,
        *make_rule_search("d", "one"),
        *make_model_search("e", "two"),
        *make_refuted_search("f", "three", markup),
    )
    return db


@pytest.fixture(scope="session")
def site(recorded_db):
    with serve_database(recorded_db) as address:
        yield address


@pytest.fixture
def empty_site(tmp_path):
    """An empty database, and the address that serves it."""
    record_events(db := tmp_path / "results.db")
    with serve_database(db) as address:
        yield db, address
