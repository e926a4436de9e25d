"""The generators that need no model."""

from collections.abc import Callable

from verulaw.generators.protocol import Generator


def get_default_generators() -> list[Callable[[], Generator]]:
    """The imports are deferred, so that a crate that already verifies does not pay for loading the rules."""
    from verulaw.generators.refuter import Refuter
    from verulaw.generators.rule_generator import RuleGenerator

    return [RuleGenerator, Refuter]
