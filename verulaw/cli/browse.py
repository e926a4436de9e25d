"""`verulaw browse`: serve the results database to a web browser."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from verulaw.cli.results import database_option
from verulaw.errors import BadInput


@click.command()
@database_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-open", is_flag=True, help="Only print the address.")
def browse(db: Path, port: int, no_open: bool) -> None:
    """Explore runs and attempts in a web browser."""
    import threading
    import webbrowser

    from verulaw.web.app import create_server, open_loopback_socket

    server = create_server(db)
    try:
        server_socket = open_loopback_socket(port)
    except OSError as error:
        raise BadInput(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; try another --port") from error
    with server_socket, suppress(KeyboardInterrupt):
        address = "http://{}:{}/".format(*server_socket.getsockname())
        click.echo(f"Serving {db} at {address} (Ctrl-C stops it)")
        if not no_open and _has_browser():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # it may block
        server.run([server_socket])


def _has_browser() -> bool:
    """Without a display, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
