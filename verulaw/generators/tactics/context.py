"""The state that all goals of one target share."""

from collections.abc import Iterator
from functools import cached_property

from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.matching import TermCanonicaliser
from verulaw.generators.tactics.script import ScriptWriter
from verulaw.graphs import find_reachable
from verulaw.logic.formulas import is_equation, split_clauses
from verulaw.logic.suffix_functions import SuffixFunctions
from verulaw.semantics.call_graph import CallGraph
from verulaw.semantics.premise_selection import collect_symbols_and_views
from verulaw.syntax import Function, Node
from verulaw.syntax.state_machines import get_inductive_transition
from verulaw.syntax.terms import make_fresh_name
from verulaw.syntax.views import Datatype


class TacticContext:
    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.function = context.function
        self.symbol_table = context.symbol_table
        self.elaborator = context.elaborator
        self.writer = ScriptWriter(self.function.file, self.can_write_term)
        self.suffix_functions = SuffixFunctions(self.symbol_table, self.symbol_table.crate.functions)
        self.canonicaliser = TermCanonicaliser(self.suffix_functions)
        self.canonicaliser.self_name = self.function.owner.text
        self.canonicaliser.equal_fields = dict(_find_equal_fields(context))
        self.is_in_auxiliary_lemma = False  # an auxiliary lemma gets no auxiliary lemmas
        self._lemma_names: set[str] = set()

    def reserve_lemma_name(self, suggested_name: str) -> str:
        self._lemma_names.add(
            lemma_name := make_fresh_name(suggested_name, self.context.used_names | self._lemma_names)
        )
        return lemma_name

    @cached_property
    def lemmas(self) -> list[Function]:
        """The crate's lemmas that the target may call. A trait's declaration represents its implementations."""
        target, excluded = self.function, self.context.problem.excluded_lemmas
        proofs = [f for f in self.symbol_table.functions if f.mode == "proof" and f is not target and not f.trait]
        proofs = [f for f in proofs if not get_inductive_transition(f.node)]  # each is about another transition
        return [f for f in proofs if f not in excluded and self.symbol_table.can_call(f, target) and is_pure_lemma(f)]

    @cached_property
    def visible_functions(self) -> frozenset[Function]:
        """The functions in the target, in its callees' contracts and in the definitions of those, transitively."""
        graph = CallGraph(self.symbol_table)
        return frozenset(find_reachable(graph.get_callees(self.function), graph.get_visible_callees))

    @cached_property
    def _unimported_methods(self) -> frozenset[str]:
        """The names that only methods of traits have which the target's module does not import."""
        table = self.symbol_table
        declarations = (f for f in table.functions if f.owner.kind == "trait" and not table.can_call(f, self.function))
        names = {function.name for function in declarations if not table.find_vstd_functions(function.name)}
        return frozenset(name for name in names if all(map(table.get_trait, table.find_own_functions(name))))

    def can_write_term(self, term: Node) -> bool:
        """Return False if rustc would not find a method or a type of `term`. Each compile error costs a Verus run."""
        return not any(
            node.text in self._unimported_methods if node.kind == "method" else self._lacks_arguments(node)
            for node in term.find("method", "type")
        )

    def _lacks_arguments(self, type_: Node) -> bool:
        """Return whether `type_` names a generic datatype without arguments, as the type of a constructor may."""
        is_bare = not type_.children and type_.text not in self.function.generic_names
        definition = self.symbol_table.find_type(type_.text) if is_bare else None
        generics = Datatype(definition.node).generics.children if definition and definition.kind == "datatype" else ()
        return any(not parameter.text.startswith("'") for parameter in generics)

    def find_reachable_functions(self, formulas: list[Node], depth: int) -> list[Function]:
        """Return the spec functions within `depth` calls of `formulas`, matched by name, nearest first."""
        reachable: dict[Function, None] = {}
        visited: set[str] = set()
        for _ in range(depth):
            names = sorted(frozenset().union(*map(collect_symbols_and_views, formulas)) - visited)
            visited.update(names)
            functions = [
                function
                for name in names
                for function in self.symbol_table.find_own_functions(name)
                if function.mode == "spec"
            ]
            reachable |= dict.fromkeys(functions)
            formulas = [function.body for function in functions]
        return list(reachable)


def _find_equal_fields(context: RuleContext) -> Iterator[tuple[Node, Node]]:
    """Yield the fields that a lemma's preconditions equate between two parameters, as in `post.log == pre.log`."""
    scope = context.scopes.parameters
    requires = context.contract.requires if context.function.mode == "proof" else ()
    for formula in split_clauses(context.elaborator.normalise_term(clause, scope) for clause in requires):
        for equation in filter(is_equation, split_clauses([context.elaborator.unfold_term(formula, scope) or formula])):
            match equation.children:
                case (Node("field", name, (Node("name"),)) as left, Node("field", other, (Node("name"),)) as right):
                    yield from [(left, right)] if name == other else ()


def is_pure_lemma(lemma: Function) -> bool:
    """Return whether `lemma` has a postcondition and moves no tracked value."""
    moves_value = any(parameter.text == "tracked" for parameter in (*lemma.parameters, lemma.result))
    return bool(lemma.get_clauses("ensures")) and not moves_value and "tracked" not in lemma.name
