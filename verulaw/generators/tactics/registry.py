"""The table of tactics."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from verulaw.generators.tactics.state import TacticState

TacticFunction = Callable[[TacticState], None]


class Stage(Enum):
    SETUP = auto()  # once for all goals at one insertion point
    CHAIN = auto()  # repeatedly on one goal, each generation using the facts of the previous one
    LINK = auto()  # on one goal, whenever CHAIN tactics may have added terms
    CLOSE = auto()  # once on one goal, after chaining


@dataclass(frozen=True)
class Tactic:
    id: str  # stored as the `origin` of its annotations
    apply: TacticFunction
    stage: Stage
    priority: int  # lower runs first
    runs_on_split_goal: bool = False
    reveals_definitions: bool = False  # omitted from a retry after the rlimit is exceeded
    instantiates_quantifiers: bool = False  # first tried alone where suffix functions give long chains of instances
    is_replaced_by_certificate: bool = False


TacticFilter = Callable[[Tactic], bool]
_TACTICS: dict[str, Tactic] = {}


def register_tactic(
    tactic_id: str,
    stage: Stage,
    priority: int,
    *,
    runs_on_split_goal: bool = False,
    reveals_definitions: bool = False,
    instantiates_quantifiers: bool = False,
    is_replaced_by_certificate: bool = False,
) -> Callable[[TacticFunction], TacticFunction]:
    def register_function(apply: TacticFunction) -> TacticFunction:
        assert tactic_id not in _TACTICS, f"two tactics have the id `{tactic_id}`"
        properties = runs_on_split_goal, reveals_definitions, instantiates_quantifiers, is_replaced_by_certificate
        _TACTICS[tactic_id] = Tactic(tactic_id, apply, stage, priority, *properties)
        return apply

    return register_function


@cache
def get_tactics(stage: Stage) -> list[Tactic]:
    """Return the tactics of `stage` by priority. Every module in `builtin` is imported, so none needs listing."""
    package = import_module(f"{__package__}.builtin")
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return sorted((tactic for tactic in _TACTICS.values() if tactic.stage is stage), key=lambda t: t.priority)


def run_stage(state: TacticState, stage: Stage, is_split: bool = False, is_enabled: TacticFilter | None = None) -> None:
    for tactic in get_tactics(stage):
        is_replaced = state.is_certified and tactic.is_replaced_by_certificate
        if not is_replaced and (tactic.runs_on_split_goal or not is_split) and (not is_enabled or is_enabled(tactic)):
            state.apply_tactic(tactic.id, tactic.apply)
