"""The language server: code actions that run a command on the editor's buffers, with progress and cancellation."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from verulaw.commands.prove import CrateAction, process_targets, prove_selection
from verulaw.commands.simplify import SETTING_OVERRIDES, simplify_selection
from verulaw.commands.stabilize import stabilize_selection
from verulaw.errors import BadInput, get_first_error
from verulaw.events import Event, Listener, Progress, generate_id
from verulaw.lsp.conversion import build_diagnostics, build_text_edits
from verulaw.project.load import make_absolute
from verulaw.project.targets import find_function_at_line
from verulaw.report.findings import Findings
from verulaw.settings import load_settings
from verulaw.syntax import ParseError, parse_file
from verus_runner import CargoError, Unavailable


class _Operation(NamedTuple):
    name: str  # the LSP command is `verulaw.NAME`, and its arguments are a URI and a 0-based line
    kind: types.CodeActionKind
    action: CrateAction
    setting_overrides: Mapping[str, Any]


_OPERATIONS = (
    _Operation("prove", types.CodeActionKind.QuickFix, prove_selection, {}),
    _Operation("simplify", types.CodeActionKind.RefactorRewrite, simplify_selection, SETTING_OVERRIDES),
    _Operation("stabilize", types.CodeActionKind.RefactorRewrite, stabilize_selection, SETTING_OVERRIDES),
)


def create_server(option_values: Mapping[str, Any]) -> LanguageServer:
    """`option_values` are the command's options, which override the settings files of each target."""
    server = _ProofServer(option_values)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(sorted({op.kind for op in _OPERATIONS})))
    def list_code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        return server.list_code_actions(params)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def clear_diagnostics(params: types.DidCloseTextDocumentParams) -> None:
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))

    def register_command(operation: _Operation) -> None:
        @server.command(f"verulaw.{operation.name}")
        async def run_command(uri: str, line: int) -> None:
            await server.run_operation(operation, uri, line)

    for operation in _OPERATIONS:
        register_command(operation)
    return server


class _ProofServer(LanguageServer):
    def __init__(self, option_values: Mapping[str, Any]) -> None:
        super().__init__("verulaw", version("verulaw"))
        self._option_values = option_values
        self._diagnosed_uris: set[str] = set()

    def list_code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, line, only = params.text_document.uri, params.range.start.line, params.context.only
        if uri not in self.workspace.text_documents or not to_fs_path(uri):
            return []
        source = _encode_document(self.workspace.get_text_document(uri))
        try:
            function = find_function_at_line(parse_file(source), source, line + 1)
        except ParseError:
            return []
        if not function or not function.body:
            return []
        if not function.in_verus and not any("verus" in attribute for attribute in function.attributes):
            return []
        actions = []
        for operation in _OPERATIONS:
            if not only or any(f"{operation.kind.value}.".startswith(f"{_get_kind_name(kind)}.") for kind in only):
                title = f"{operation.name.capitalize()} `{function.name}`"
                command = types.Command(title=title, command=f"verulaw.{operation.name}", arguments=[uri, line])
                actions.append(types.CodeAction(title, operation.kind, command=command))
        return actions

    async def run_operation(self, operation: _Operation, uri: str, line: int) -> None:
        """Run `operation` on the function at the 0-based `line`, and send the edits and diagnostics."""
        findings, documents = Findings(), self._get_open_documents()
        buffers = {path: _encode_document(document) for path, document in documents.items()}
        try:
            if not (path := to_fs_path(uri)):
                raise BadInput(f"{uri} is not a file")
            settings = load_settings(path, **{**self._option_values, **operation.setting_overrides})
            async with self._report_progress(f"verulaw {operation.name}") as listen:
                await process_targets(
                    [f"{path}:{line + 1}"],
                    settings,
                    findings,
                    action=operation.action,
                    command=operation.name,
                    listen=listen,
                    buffers=buffers,
                )
                if errors := findings.list_errors():
                    raise BadInput("\n".join(errors))
        except* (BadInput, CargoError, Unavailable) as errors_group:
            self._show_message(types.MessageType.Error, str(get_first_error(errors_group)))
        else:
            if any(crate_findings.verified_files is not None for crate_findings in findings.crates):  # not cancelled
                self._publish_diagnostics(findings)
                await self._apply_changes(findings, f"verulaw {operation.name}")

    @asynccontextmanager
    async def _report_progress(self, title: str) -> AsyncIterator[Listener]:
        """Yield a listener that reports progress to the client. The body is cancelled at the client's request."""
        window, progress, token = self.client_capabilities.window, self.work_done_progress, generate_id()
        if not (window and window.work_done_progress):
            yield lambda event: None
            return

        def forward_event(event: Event) -> None:
            if isinstance(event, Progress):
                progress.report(token, types.WorkDoneProgressReport(message=event.text))

        await progress.create_async(token)
        progress.begin(token, types.WorkDoneProgressBegin(title=title, cancellable=True))
        try:
            with anyio.CancelScope() as scope:
                progress.tokens[token].add_done_callback(lambda _future: scope.cancel())
                yield forward_event
        finally:
            progress.end(token, types.WorkDoneProgressEnd())

    def _publish_diagnostics(self, findings: Findings) -> None:
        """Replace the diagnostics of the previous command."""
        by_path = build_diagnostics(findings, self.workspace.position_codec)
        documents = self._get_open_documents()
        by_uri = {documents[path].uri if path in documents else path.as_uri(): by_path[path] for path in by_path}
        for uri in self._diagnosed_uris | by_uri.keys():
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, by_uri.get(uri, [])))
        self._diagnosed_uris = set(by_uri)

    async def _apply_changes(self, findings: Findings, label: str) -> None:
        """Ask the client to apply the patch, unless one of its files was edited since the command read it."""
        documents, edits = self._get_open_documents(), []
        for path, change in findings.get_changes().items():
            document = documents.get(path)
            current = _encode_document(document) if document else path.read_bytes() if path.is_file() else None
            if current != change.before:
                message = f"{path.name} was edited meanwhile, so the patch was not applied; run the action again"
                self._show_message(types.MessageType.Warning, message)
                return
            uri, document_version = (document.uri, document.version) if document else (path.as_uri(), None)
            identifier = types.OptionalVersionedTextDocumentIdentifier(uri, document_version)
            edits.append(types.TextDocumentEdit(identifier, build_text_edits(change)))
        if edits:
            params = types.ApplyWorkspaceEditParams(self._build_workspace_edit(edits), label)
            if not (result := await self.workspace_apply_edit_async(params)).applied:
                reason = result.failure_reason or "no reason was given"
                self._show_message(types.MessageType.Warning, f"the editor did not apply the patch: {reason}")
                return
        self._show_message(
            types.MessageType.Info if findings.is_complete else types.MessageType.Warning, _format_summary(findings)
        )

    def _build_workspace_edit(self, edits: list[types.TextDocumentEdit]) -> types.WorkspaceEdit:
        """Only `document_changes` carries versions, but not every client supports it."""
        workspace = self.client_capabilities.workspace
        if workspace and workspace.workspace_edit and workspace.workspace_edit.document_changes:
            return types.WorkspaceEdit(document_changes=edits)
        changes = {edit.text_document.uri: [e for e in edit.edits if isinstance(e, types.TextEdit)] for edit in edits}
        return types.WorkspaceEdit(changes=changes)

    def _get_open_documents(self) -> dict[Path, TextDocument]:
        """Return each open file under its absolute path and its real path."""
        paths = ((to_fs_path(document.uri), document) for document in self.workspace.text_documents.values())
        return {
            key: document for path, document in paths if path for key in (make_absolute(path), Path(path).resolve())
        }

    def _show_message(self, message_type: types.MessageType, text: str) -> None:
        self.window_show_message(types.ShowMessageParams(message_type, text))


def _get_kind_name(kind: types.CodeActionKind | str) -> str:
    return kind.value if isinstance(kind, types.CodeActionKind) else kind


def _encode_document(document: TextDocument) -> bytes:
    return document.source.encode(errors="surrogatepass")


def _format_summary(findings: Findings) -> str:
    lines = []
    for crate_findings, outcome in findings.iterate_outcomes():
        reviews = (f"review: {text}" for text, _ in crate_findings.list_contract_changes(outcome))
        lines.append("; ".join([f"{outcome.status} {outcome.name.partition('::')[2]}", *reviews, *outcome.notes]))
    return "\n".join(lines)
