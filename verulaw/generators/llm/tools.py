"""The tools offered to a model: read a definition, search for lemmas, and check a proof."""

import json
import re
from itertools import islice

from pydantic_core import from_json

from verulaw.generators.llm.client import Message
from verulaw.generators.llm.definitions import find_similar_functions, format_signature, look_up_name
from verulaw.generators.llm.response_schema import FunctionCall
from verulaw.generators.protocol import Problem
from verulaw.limits import LIMITS
from verulaw.semantics.lemma_search import rank_matching_lemmas

_ARGUMENT_NAMES = {"look_up": "name", "find_lemmas": "about", "try_proof": "code"}
_TEXT_COMMAND = re.compile(r"^[ \t`]*(look_up|find_lemmas): *`?([^`\n]+)", re.MULTILINE)


def _declare_tool(name: str, description: str) -> Message:
    argument = _ARGUMENT_NAMES[name]
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = (
    _declare_tool(
        "look_up",
        "The definition or contract of a function, type, constant or broadcast group of the crate, vstd or std.",
    ),
    _declare_tool("find_lemmas", "Lemmas of the crate and of vstd, by words (`filter len`) or by a formula."),
    _declare_tool("try_proof", "Check the whole function with its proof and new lemmas; tells what still fails."),
)


def parse_text_commands(reply: str) -> list[FunctionCall]:
    """Return the lookups that `reply` writes as lines such as `look_up: Vec::push`; none if it defines a function."""
    commands = [] if re.search(r"\bfn \w+\s*[(<]", reply) else _TEXT_COMMAND.findall(reply)
    return [
        FunctionCall(name=name, arguments=json.dumps({_ARGUMENT_NAMES[name]: argument}))
        for name, argument in commands[: LIMITS.model_tool_turn_count]
    ]


def get_proof_argument(call: FunctionCall) -> str | None:
    """Return the code of a well-formed call of `try_proof`."""
    return _get_argument(call) if call.name == "try_proof" else None


def _get_argument(call: FunctionCall) -> str | None:
    try:
        arguments = from_json(call.arguments)
    except ValueError:
        return None
    value = arguments.get(_ARGUMENT_NAMES.get(call.name)) if isinstance(arguments, dict) else None
    return value if isinstance(value, str) else None


class ToolDispatcher:
    """Answers lookups. The search answers the last `try_proof` of a reply."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def run_tool(self, call: FunctionCall) -> str:
        if call.name not in _ARGUMENT_NAMES:
            return f"There is no such tool; the tools are {', '.join(_ARGUMENT_NAMES)}."
        if (argument := _get_argument(call)) is None:
            return f"The arguments must be a JSON object with the string `{_ARGUMENT_NAMES[call.name]}`."
        if call.name == "try_proof":
            return "Only the last `try_proof` of a reply is checked."
        answer = self._look_up_name(argument.strip()) if call.name == "look_up" else self._find_lemmas(argument)
        return answer[: LIMITS.tool_result_characters] or "Nothing was found."

    def _look_up_name(self, path: str) -> str:
        problem = self.problem
        if definitions := look_up_name(problem.symbol_table, path, problem.function):
            return "\n\n".join(definitions[: LIMITS.model_lemma_count])
        similar = find_similar_functions(problem, path)
        return f"`{path}` was not found. Similar names:\n\n" + "\n\n".join(similar) if similar else ""

    def _find_lemmas(self, about: str) -> str:
        symbol_table, target = self.problem.symbol_table, self.problem.function
        lemmas = (
            lemma
            for lemma in rank_matching_lemmas(symbol_table, about)
            if lemma is not target
            and lemma not in self.problem.excluded_lemmas
            and symbol_table.can_call(lemma, target)
        )
        return "\n\n".join(
            format_signature(symbol_table, lemma, target) for lemma in islice(lemmas, LIMITS.model_lemma_count)
        )
