import html
import http.client
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from click.testing import CliRunner

from tests.store.history import (
    RUN,
    build_diff,
    make_attempt,
    make_proved_outcome,
    make_rule_search,
    make_started_event,
    record_events,
)
from verulaw.cli.browse import browse
from verulaw.errors import BadInput
from verulaw.events import ModelCall, Spend


def send_request(site, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(site).netloc, timeout=30)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        body = response.read().decode()
    connection.close()
    return response.status, body


def get_linked_ids(site, path, kind):
    status, body = send_request(site, path)
    assert status == 200
    return re.findall(rf'href="/{kind}/([^"/]+)"', body)


def test_every_link_leads_to_a_page_and_markup_stays_text(site, markup):
    pending_paths = ["/", "/compare?run=1&run=2", "/diff?attempt=b-f&attempt=e-r", f"/targets?q={quote(markup)}"]
    seen, escaped = set(pending_paths), set()
    while pending_paths:
        status, body = send_request(site, path := pending_paths.pop())
        assert status == 200, path
        assert "<b id=" not in body, path
        if markup in html.unescape(body):
            escaped.add(urlsplit(path).path.split("/")[1])
        for link in map(html.unescape, re.findall(r'(?:href|src)="([^"]+)"', body)):
            link = urlsplit(path).path + link if link.startswith("?") else link
            if link not in seen and ("?" not in path or link.count("?") == 0):
                seen.add(link)
                pending_paths.append(link)
    assert escaped == {"runs", "targets", "attempts", "calls", "diff"}


def test_filter_search_sort_and_page(empty_site):
    db, site = empty_site
    record_events(
        db,
        RUN,
        *(
            e
            for n in range(60)
            for e in (make_started_event(f"t{n}", f"task_{n}"), make_proved_outcome(f"t{n}", seconds=60 - n))
        ),
    )
    record_events(db, replace(RUN, label="100%"), make_started_event("cut", "taskX5"))
    assert get_linked_ids(site, "/runs/1?sort=-seconds&page=2", "targets") == [f"t{n}" for n in range(50, 60)]
    assert get_linked_ids(site, "/runs/1?sort=seconds&page=999", "targets") == [f"t{n}" for n in range(9, -1, -1)]
    assert get_linked_ids(site, "/targets?q=TASK_5+count&sort=task", "targets") == [
        "t5",
        *(f"t{n}" for n in range(50, 60)),
    ]
    assert get_linked_ids(site, "/targets?status=interrupted", "targets") == ["cut"]
    assert get_linked_ids(site, "/", "runs") == ["2", "1"]
    assert get_linked_ids(site, "/?q=%25", "runs") == ["2"]
    assert get_linked_ids(site, "/?status=running", "runs") == []


def test_the_tree_puts_a_candidate_under_its_parent(site):
    assert get_linked_ids(site, "/targets/e", "attempts") == ["e-wrong", "e-merged", "e-again", "e-right"]
    assert re.findall(r"depth-(\d)", send_request(site, "/targets/e")[1]) == ["0", "1", "0", "0"]
    assert get_linked_ids(site, "/targets/e?stage=verus", "attempts") == ["e-wrong", "e-again"]


def test_the_tree_gives_the_first_error_where_there_is_no_other_reason(empty_site):
    db, site = empty_site
    record_events(db, RUN, make_started_event("a"), make_attempt("a", "p", False, reason=""))
    assert "invariant not satisfied" in send_request(site, "/targets/a")[1]


def test_a_sample_shows_only_its_own_reply(empty_site, markup):
    db, site = empty_site
    call = ModelCall("a", "invariants", "Prove this", f"sibling reply\n{markup}", Spend(1, 9, 6), 1, "call")
    attempt = make_attempt("a", "p", False, call_id=call.id, reply=markup, id="sample")
    record_events(db, RUN, make_started_event("a"), call, attempt)
    page = send_request(site, "/attempts/sample")[1]
    assert "injected" in page and markup not in page and "sibling reply" not in page
    assert "sibling reply" in send_request(site, "/calls/call")[1]


def test_a_long_chain_of_repairs_is_paged(empty_site):
    db, site = empty_site
    record_events(
        db,
        RUN,
        make_started_event("a"),
        *(make_attempt("a", "p", False, id=f"n{n}", parent_id=f"n{n - 1}") for n in range(1100)),
    )
    assert get_linked_ids(site, "/targets/a?page=6", "attempts") == [f"n{n}" for n in range(1000, 1100)]


def test_tasks_won_and_lost(empty_site, site):
    assert get_linked_ids(site, "/compare?run=2&run=1", "targets") == ["b", "e", "c", "f"]
    db, site = empty_site
    record_events(db, RUN, *make_rule_search("a", "one"))
    record_events(db, RUN, *make_rule_search("b", "one"), make_started_event("c", "one"))
    assert get_linked_ids(site, "/compare?run=1&run=2", "targets") == []  # a task that was cut short is not lost


def test_the_patch_is_served_byte_for_byte(empty_site):
    db, site = empty_site
    patch = build_diff("'é' != 'e'").replace(";\n", ";\r\n")
    record_events(db, RUN, make_started_event("a"), replace(make_proved_outcome("a"), diff=patch))
    assert send_request(site, "/targets/a/patch") == (200, patch)


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/runs/9", 404, "there is no run 9"),
        (f"/runs/{10**30}", 404, "there is no run"),
        ("/runs/x", 400, "is not a number"),
        ("/targets/zzz", 404, "may have been pruned"),
        ("/targets/b/patch", 404, "has no accepted patch"),
        ("/targets?sort=name;DROP", 400, "cannot sort by"),
        ("/targets?q=" + "a+" * 2000, 400, "at most 50 words"),
        ("/diff?attempt=e-wrong", 400, "choose two attempts"),
        ("/nowhere", 404, "no such page"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_invalid_url_gives_an_error_message(site, path, status, message):
    answer = send_request(site, path)
    assert answer[0] == status
    assert message in answer[1]


def test_foreign_hosts_and_writes_are_refused(site):
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
        assert send_request(site, "/", Host=host) == (400, "Invalid host header")
    assert send_request(site, "/", Host="localhost:8000")[0] == 200
    assert send_request(site, "/", "POST")[0] == 405


def test_an_empty_database_has_pages_and_a_deleted_one_a_message(empty_site):
    db, site = empty_site
    assert [send_request(site, path)[0] for path in ("/", "/targets", "/metrics")] == [200] * 3
    db.unlink()
    assert "there is no results database" in send_request(site, "/")[1]


def test_a_busy_port_is_explained(site, recorded_db):
    with pytest.raises(BadInput, match="cannot listen on port"):
        CliRunner().invoke(
            browse, ["--db", str(recorded_db), "--port", str(urlsplit(site).port)], catch_exceptions=False
        )


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_until_ctrl_c_and_changes_nothing(recorded_db):
    before = recorded_db.read_bytes()
    command = [Path(sys.executable).with_name("verulaw"), "browse", "--db", recorded_db, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            assert get_linked_ids(address, "/", "runs") == ["2", "1"]
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert recorded_db.read_bytes() == before
