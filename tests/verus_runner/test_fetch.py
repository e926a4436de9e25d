"""Fetching, from a server on loopback whose archives have the layout of the official ones."""

import hashlib
import io
import json
import platform
import sys
import tarfile
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest

from verus_runner import Unavailable, open_runner
from verus_runner.cache import get_release_directory
from verus_runner.fetch import RUST_COMPONENTS, get_archive_url, get_crate_url, get_rust_urls
from verus_runner.releases import (
    NO_VSTD_SOURCES_SINCE,
    PINNED_RELEASE,
    TOOLCHAINS,
    Toolchain,
    find_toolchain,
    parse_release,
)

pytestmark = pytest.mark.anyio

PINNED = find_toolchain(PINNED_RELEASE)


def build_zip(toolchain, *extra_names):
    report = json.dumps({"verus": {"version": str(toolchain.release), "toolchain": f"{toolchain.rust}-triple (note)"}})
    listing = f'verus = "{toolchain.release}"\nvstd = "={toolchain.vstd}"'
    files = dict.fromkeys(["verus", "rust_verify", "z3", *extra_names], f"#!/bin/sh\necho '{report}'\n")
    files |= {"version.json": report, "cargo-verus": f"#!/bin/sh\necho '{listing}'\n"}
    if toolchain.release < NO_VSTD_SOURCES_SINCE:
        files["vstd/vstd.rs"] = ""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            member = zipfile.ZipInfo(f"verus-platform/{name}")
            member.external_attr = 0o100755 << 16
            archive.writestr(member, text)
    return data.getvalue()


def build_tar(compression, *paths):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}", **{"preset": 0} if compression == "xz" else {}) as archive:
        for path in paths:
            archive.addfile(tarfile.TarInfo(f"top/{path}"))
    return data.getvalue()


@dataclass
class Server:
    files: dict = field(default_factory=dict)  # by URL
    requested_urls: list = field(default_factory=list)

    def publish_component(self, url, path):
        self.files[url] = build_tar("xz", "install.sh", f"component/{path}")
        self.files[url + ".sha256"] = f"{hashlib.sha256(self.files[url]).hexdigest()}  name\n".encode()

    def publish_release(self, toolchain):
        self.files[get_archive_url(toolchain.release)] = build_zip(toolchain)
        self.files[get_crate_url(toolchain.vstd)] = build_tar("gz", "vstd.rs")
        for name, url in zip(RUST_COMPONENTS, get_rust_urls(toolchain.rust), strict=True):
            self.publish_component(url, f"lib/{name}")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A server with the pinned release, on a machine with no Verus."""
    state = Server()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requested_urls.append(base_url + self.path)
            data = state.files.get(base_url + self.path, b"")
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        base_url = f"http://127.0.0.1:{http_server.server_port}"
        for name in ["VERULAW_OFFLINE", "VERULAW_VERUS", "VERUS_Z3_PATH"]:
            monkeypatch.delenv(name, raising=False)
        variables = dict.fromkeys(["VERULAW_RELEASES", "VERULAW_CRATES", "RUSTUP_DIST_SERVER"], base_url)
        variables |= {"no_proxy": "*", "VERULAW_CACHE": tmp_path / "cache", "CARGO_HOME": tmp_path, "PATH": tmp_path}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        if sys.platform == "linux":
            monkeypatch.setattr(platform, "machine", lambda: "x86_64")
        state.publish_release(PINNED)
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield state
        http_server.shutdown()


async def get_version_and_vstd(**arguments):
    async with open_runner("local", **arguments) as runner:
        return runner.version, runner.vstd.name


async def test_concurrent_first_runs_fetch_once(server):
    updates, results = [], []

    async def run_first():
        results.append(await get_version_and_vstd(progress=lambda *update: updates.append(update)))

    async with anyio.create_task_group() as group:
        group.start_soon(run_first)
        group.start_soon(run_first)
    assert results == [(str(PINNED_RELEASE), PINNED.vstd)] * 2
    assert sorted(server.requested_urls) == sorted(server.files)
    sizes = [len(server.files[url]) for url in server.requested_urls if not url.endswith(".sha256")]
    assert [received for _, received, total in updates if received == total] == sizes
    assert {path.name for path in get_release_directory(PINNED_RELEASE).glob("rust/lib/*")} == set(RUST_COMPONENTS)


async def test_verus_version_selects_every_release(server):
    unlisted = Toolchain(parse_release("0.2027.01.03.abcdef0"), "1.101.0", "", "0.0.0-2027-01-03-0100")
    for toolchain in [*TOOLCHAINS, unlisted]:
        server.publish_release(toolchain)
        vstd_name = "vstd" if toolchain.release < NO_VSTD_SOURCES_SINCE else toolchain.vstd
        version = str(toolchain.release)
        assert await get_version_and_vstd(verus_version=version) == (version, vstd_name)


async def test_the_project_selects_the_release_unless_one_is_installed(server, tmp_path, monkeypatch):
    newest = TOOLCHAINS[-1]
    server.publish_release(newest)
    (tmp_path / "Cargo.lock").write_text(f'[[package]]\nname = "vstd"\nversion = "{newest.vstd}"\n')
    assert await get_version_and_vstd(project=tmp_path) == (str(newest.release), newest.vstd)

    monkeypatch.setenv("PATH", str(get_release_directory(newest.release) / "verus"))
    assert await get_version_and_vstd() == (str(newest.release), newest.vstd)
    assert await get_version_and_vstd(verus_version="0.2026.10.04") == (str(PINNED_RELEASE), PINNED.vstd)

    monkeypatch.setenv("VERULAW_VERUS", str(get_release_directory(PINNED_RELEASE) / "verus"))
    assert await get_version_and_vstd(project=tmp_path) == (str(PINNED_RELEASE), PINNED.vstd)
    with pytest.raises(Unavailable, match=f"is 0.2026.12.27, but VERULAW_VERUS names Verus {PINNED_RELEASE}"):
        await get_version_and_vstd(verus_version="0.2026.12.27")


@pytest.mark.skipif(sys.platform != "linux", reason="the platform is simulated by its machine name only")
async def test_arm64_linux_gets_the_first_release_with_an_archive(server, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    server.publish_release(find_toolchain(parse_release("0.2026.10.26")))
    assert (await get_version_and_vstd())[0] == "0.2026.10.26.d17fbd0"
    assert server.requested_urls[0].endswith("-arm64-linux.zip")
    assert "-aarch64-unknown-linux-gnu" in server.requested_urls[1]
    with pytest.raises(Unavailable, match=r"arm64 Linux has archives from 0\.2026\.10\.26"):
        await get_version_and_vstd(verus_version="0.2026.10.18")


async def test_cargos_copy_of_vstd_needs_no_download(server, tmp_path):
    (copy := tmp_path / f"registry/src/some-index/vstd-{PINNED.vstd}").mkdir(parents=True)
    for name in ("vstd.rs", ".cargo-ok"):
        (copy / name).touch()
    async with open_runner("local") as runner:
        assert runner.vstd == copy
    assert get_crate_url(PINNED.vstd) not in server.requested_urls


async def test_an_unpublished_vstd_is_replaced_by_the_previous_one(server, caplog):
    server.files[get_crate_url("0.0.0-2026-09-20-0158")] = server.files.pop(get_crate_url(PINNED.vstd))
    assert (await get_version_and_vstd())[1] == "0.0.0-2026-09-20-0158"
    assert f"vstd {PINNED.vstd} is not published" in caplog.text


@pytest.mark.parametrize("crate", [b"", b"no archive", build_tar("gz", "other.rs"), build_tar("gz", "../../vstd.rs")])
async def test_missing_vstd_sources_give_the_remedy(server, crate, tmp_path):
    server.files[get_crate_url(PINNED.vstd)] = crate
    with pytest.raises(Unavailable, match=f"cargo info vstd@{PINNED.vstd}"):
        await get_version_and_vstd()
    assert not list(tmp_path.rglob("vstd.rs"))


CORRUPTIONS = {
    "404": lambda server, rust_url, zip_url: server.files.pop(rust_url),
    "not a zip": lambda server, rust_url, zip_url: server.files.update({zip_url: build_zip(PINNED)[:200]}),
    "checksum": lambda server, rust_url, zip_url: server.files.update({rust_url: build_tar("xz", "other")}),
    "outside its directory": lambda server, rust_url, zip_url: server.files.update(
        {zip_url: build_zip(PINNED, "../../../../escaped")}
    ),
    "outside the destination": lambda server, rust_url, zip_url: server.publish_component(rust_url, "../../../escaped"),
}


@pytest.mark.parametrize("cause", CORRUPTIONS)
async def test_a_bad_download_installs_nothing_and_gives_the_remedy(server, cause, tmp_path):
    CORRUPTIONS[cause](server, get_rust_urls(PINNED.rust)[1], get_archive_url(PINNED_RELEASE))
    with pytest.raises(Unavailable, match=f"(?s){cause}.*rustup toolchain install {PINNED.rust}"):
        await get_version_and_vstd()
    assert [path.suffix for path in tmp_path.rglob("*") if path.is_file()] == [".lock"]


async def test_offline_sends_no_request(server, monkeypatch):
    monkeypatch.setenv("VERULAW_OFFLINE", "1")
    with pytest.raises(Unavailable, match=f"(?s)VERULAW_OFFLINE.*verus-{PINNED_RELEASE}"):
        await get_version_and_vstd()
    assert not server.requested_urls
