"""The prompts and worked examples that ship with verulaw."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def find_data_directory(name: str) -> Path:
    """Return the directory `prompts` or `corpus`: inside an installed package, or beside it in a source tree."""
    package = Path(__file__).parents[2]
    return package / name if (package / name).is_dir() else package.parent / name


@cache
def _get_environment() -> Environment:
    loader = FileSystemLoader(find_data_directory("prompts"))
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render_prompt(template: str, **values: object) -> str:
    return _get_environment().get_template(f"{template}.md").render(values).strip()
