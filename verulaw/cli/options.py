"""The options that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# Each option is named after a field of Settings, and defaults to None.
_VERUS_OPTIONS = [
    click.option(
        "--runner", type=click.Choice(["auto", "container", "local"]), help="Where Verus runs. Default: auto."
    ),
    click.option("--verus-version", metavar="VERSION", help="The Verus release to use, such as 0.2026.10.04."),
]
_LOCAL_OPTIONS = [
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="Search time for each target. Default: 60; 600 with a model."
    ),
    click.option("--jobs", "-j", type=int, metavar="N", help="The number of concurrent jobs."),
    *_VERUS_OPTIONS,
]
_EXECUTION_OPTIONS = [
    *_LOCAL_OPTIONS,
    click.option("--ray", metavar="ADDRESS", help="Distribute the work over this Ray cluster."),
]
_DATABASE_OPTION = click.option("--db", type=click.Path(path_type=Path, readable=False), help="The results database.")
_SEARCH_OPTIONS = [
    _DATABASE_OPTION,
    click.option("--contracts", is_flag=True, default=None, help="Allow new `requires` and `ensures`, for review."),
    click.option("--model", metavar="NAME", help="Also ask this model, which is sent source."),
    click.option("--base-url", metavar="URL", help="Its OpenAI-compatible server. Default: $OPENAI_BASE_URL."),
    click.option("--max-tokens", type=int, metavar="N", help="Token limit. Default if hosted: 1,000,000."),
    click.option("--max-calls", type=int, metavar="N", help="The limit on model requests."),
    click.option("--exhaustive", is_flag=True, default=None, help="Judge and check every sample, for the metrics."),
    click.option("--no-model", is_flag=True, default=None, help="Use only the built-in rules."),
    click.option("--rules/--no-rules", default=None, help="With --no-rules, use only the model, to measure it."),
]
_CARGO_OPTIONS = [
    click.option(
        "--features",
        metavar="LIST",
        callback=lambda _context, _option, text: text if text is None else tuple(text.replace(",", " ").split()),
        help="Cargo features to enable.",
    ),
    click.option("--default-features/--no-default-features", default=None, help="Cargo's default features."),
    click.option("--cargo/--no-cargo", default=None, help="With --no-cargo, run plain Verus even in a cargo package."),
]


def _combine_options(options: list[Callable[[Any], Any]]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


verus_options = _combine_options(_VERUS_OPTIONS)
execution_options = _combine_options(_EXECUTION_OPTIONS)
search_options = _combine_options([*_EXECUTION_OPTIONS, *_SEARCH_OPTIONS])
maintenance_options = _combine_options([*_LOCAL_OPTIONS, _DATABASE_OPTION])
cargo_options = _combine_options(_CARGO_OPTIONS)


class VerusFlagsCommand(click.Command):
    """A command that passes the arguments after `--` as `verus_flags`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        separator_index = args.index("--") if "--" in args else len(args)
        remaining_arguments = super().parse_args(ctx, args[:separator_index])
        ctx.params["verus_flags"] = tuple(args[separator_index + 1 :])
        return remaining_arguments

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- VERUS_FLAGS]"]
