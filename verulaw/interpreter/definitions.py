"""The bodies of the crate's spec functions, with arguments in place of their parameters."""

from functools import lru_cache

from verulaw.interpreter.compiler import Compiler
from verulaw.limits import LIMITS
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import substitute_names
from verulaw.syntax.views import Call


def unfold_call(compiler: Compiler, node: Node) -> Node:
    """Return the body of the spec function that `node` calls by its path, or NONE."""
    if node.kind != "call" or Call(node).callee.kind != "name":
        return NONE
    return unfold_function(compiler, compiler.names.resolve_function(Call(node).callee.text), Call(node).arguments)


def unfold_function(compiler: Compiler, function: Function | None, arguments: tuple[Node, ...]) -> Node:
    """Return the body of `function` for `arguments`, or NONE unless it is a spec function of the crate."""
    if not function or function.in_vstd or function.mode != "spec" or function.body.kind != "block":
        return NONE
    if any(argument.size > LIMITS.unfolded_argument_size for argument in arguments):
        return NONE
    return _substitute_arguments(function, compiler.names.translate_body(function), arguments)


@lru_cache(maxsize=1024)
def _substitute_arguments(function: Function, body: Node, arguments: tuple[Node, ...]) -> Node:
    return substitute_names(body, dict(zip(get_parameter_names(function), arguments, strict=False)))
