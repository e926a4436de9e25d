"""The browser and the report as a person uses them, in the machine's Chromium."""

import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from tests.store.history import RUN, build_diff, make_model_search
from verulaw.cli.report import report
from verulaw.events import Progress
from verulaw.store import Recorder

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
TIMEOUT_MS = 20_000

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture
def page(chromium):
    """A page on which no script fails and nothing breaks the content policy."""
    page, problems = chromium.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    yield page
    assert problems == []
    page.close()


def test_from_a_run_to_two_candidates_and_the_patch(page, site):
    page.goto(site)
    page.locator('a[href="/runs/2"]').click()
    page.get_by_role("searchbox").fill("two")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="two").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == build_diff("i <= n")
    page.get_by_label("Compare e-wrong").check()
    expect(page.get_by_role("button", name="Compare two")).to_be_disabled()
    page.get_by_label("Compare e-right").check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator(".clauses.first")).to_have_text("i < n")
    expect(page.locator(".clauses.second")).to_have_text("i <= n")


def test_a_search_in_progress_updates_by_itself(page, empty_site):
    db, site = empty_site
    events = make_model_search("a")
    with Recorder(db) as recorder:
        page.goto(f"{site}/targets")
        for event in [RUN, *events[:3], Progress("a", "asking the model")]:
            recorder(event)
        page.get_by_role("link", name="count").click()
        expect(page.get_by_text("asking the model")).to_be_visible()
        page.get_by_label("Compare a-wrong").check()
        for event in events[3:]:
            recorder(event)
        expect(page.locator("h1 .badge")).to_have_text("proved")
    expect(page.locator(".tree tbody tr")).to_have_count(4)
    expect(page.get_by_label("Compare a-wrong")).to_be_checked()
    expect(page.get_by_label("Compare a-wrong")).to_be_focused()


def test_pages_fit_a_phone_and_follow_the_dark_setting(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in [
        "/",
        "/runs/1",
        "/targets/b",
        "/attempts/e-wrong",
        "/diff?attempt=b&attempt=a",
        "/metrics",
        "/compare?run=1&run=2",
    ]:
        page.goto(site + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("#injected").count() == 0
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 26)")


def test_the_report_is_self_contained(page, recorded_db, markup, tmp_path):
    file, requests = tmp_path / "report.html", []
    assert CliRunner().invoke(report, ["--html", str(file), "--db", str(recorded_db)]).exit_code == 0
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert requests == [file.as_uri()]
    assert page.locator("script, [href], [src], #injected").count() == 0
    expect(page.locator("details.target .badge").first).to_have_text("refuted")
    expect(page.locator("details.target .note")).to_have_text(markup)
    expect(page.locator("svg.plot")).to_have_count(3)


def test_filters_match_the_rows_after_going_back(page, site):
    page.goto(f"{site}/runs/2")
    page.get_by_label("Status").select_option("refuted")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.get_by_label("Status")).to_have_value("")
    expect(page.locator(".tiles div", has_text="Refuted").locator("dd")).to_have_text("1")


def test_pass_at_k_is_printed(page, site):
    page.goto(f"{site}/metrics?run=2")
    expect(page.locator(".pass-at-k tbody tr").first).to_contain_text("16.7%")  # the mean of 1/3 and 0/1
