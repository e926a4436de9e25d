import sys

import anyio
import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.protocol import default_converter
from pygls.workspace import TextDocument

pytestmark = [pytest.mark.verus, pytest.mark.anyio]


def create_converter():
    """The default converter takes a code action that has a command for a bare command."""
    converter = default_converter()
    converter.register_structure_hook(
        types.Command | types.CodeAction, lambda value, _type: converter.structure(value, types.CodeAction)
    )
    return converter


class Editor:
    """An LSP client with one buffer, which is never saved."""

    def __init__(self, path):
        self.client = LanguageClient("editor", "1", converter_factory=create_converter)
        self.document = TextDocument(path.as_uri(), "", 0)
        self.messages, self.diagnostics, self.progress = [], [], []
        self.on_progress_begin = lambda token: None

        @self.client.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)
        def create_progress(params):
            return None

        @self.client.feature(types.PROGRESS)
        def record_progress(params):
            self.progress.append(params.value["kind"])
            if params.value["kind"] == "begin":
                self.on_progress_begin(params.token)

        @self.client.feature(types.WINDOW_SHOW_MESSAGE)
        def record_message(params):
            self.messages.append(params.message)

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def record_diagnostics(params):
            self.diagnostics = list(params.diagnostics)

        @self.client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            [change] = params.edit.document_changes
            assert change.text_document.version == self.document.version
            for edit in reversed(change.edits):
                self.document.apply_change(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
            self.set_text(self.document.source)
            return types.ApplyWorkspaceEditResult(applied=True)

    def set_text(self, text):
        self.document = TextDocument(self.document.uri, text, self.document.version + 1)
        identifier = types.VersionedTextDocumentIdentifier(self.document.version, self.document.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))

    async def list_actions(self, line):
        cursor = types.Range(types.Position(line, 0), types.Position(line, 0))
        identifier = types.TextDocumentIdentifier(self.document.uri)
        params = types.CodeActionParams(identifier, cursor, types.CodeActionContext([]))
        return {action.title: action.command for action in await self.client.text_document_code_action_async(params)}

    async def run_action(self, title, line):
        command = (await self.list_actions(line))[title]
        with anyio.fail_after(120):
            await self.client.workspace_execute_command_async(
                types.ExecuteCommandParams(command.command, command.arguments)
            )


@pytest.fixture
async def editor(project):
    editor = Editor(project.file)
    client = editor.client
    await client.start_io(sys.executable, "-m", "verulaw", "lsp", "--runner=local", "--no-model", cwd=project.directory)
    capabilities = types.ClientCapabilities(
        workspace=types.WorkspaceClientCapabilities(
            workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=True)
        ),
        window=types.WindowClientCapabilities(work_done_progress=True),
    )
    await client.initialize_async(types.InitializeParams(capabilities))
    client.initialized(types.InitializedParams())
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(editor.document.uri, "rust", 0, ""))
    )
    yield editor
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


async def test_an_unsaved_buffer_is_proved_and_simplified(project, editor):
    editor.set_text(project.count.replace("fn count", "fn tally"))
    assert await editor.list_actions(0) == {}
    await editor.run_action("Prove `tally`", 7)
    proved = editor.document.source
    assert "invariant" in proved
    assert (editor.progress[0], editor.progress[1], editor.progress[-1]) == ("begin", "report", "end")
    editor.set_text(proved.replace("        i += 1;\n", "        i += 1;\n        assert(i > 0);\n"))
    await editor.run_action("Simplify `tally`", 2)
    assert editor.document.source == proved
    assert editor.messages == ["proved tally", "simplified tally; 1 line removed"]
    await editor.run_action("Stabilize `tally`", 2)
    assert editor.messages[-1].startswith("verified tally; it passes with 3 Z3 seeds")
    assert project.file.read_text() == project.count


async def test_failures_are_reported_and_lose_no_text(project, editor):
    editor.set_text("use vstd::prelude::*;\nverus! {\nfn increment(n: u8) -> u8 {\n    /* \N{CRAB} */ n + 1\n}\n}\n")
    await editor.run_action("Prove `increment`", 2)
    [diagnostic] = editor.diagnostics
    assert "counterexample: n = u8::MAX" in diagnostic.message
    assert diagnostic.range == types.Range(types.Position(3, 13), types.Position(3, 18))  # in UTF-16 units

    editor.set_text(project.count.replace("i += 1", "j += 1"))
    await editor.run_action("Prove `count`", 2)
    assert "cannot find value `j`" in editor.messages[-1]

    editor.set_text(project.count)
    editor.on_progress_begin = lambda token: editor.client.window_work_done_progress_cancel(
        types.WorkDoneProgressCancelParams(token)
    )
    await editor.run_action("Prove `count`", 2)
    assert (editor.document.source, editor.progress[-1]) == (project.count, "end")

    edited = f"// A new first line.\n{project.count}"
    editor.on_progress_begin = lambda token: editor.set_text(edited)
    await editor.run_action("Prove `count`", 2)
    assert (editor.document.source, editor.diagnostics) == (edited, [])
    assert "was edited meanwhile" in editor.messages[-1]
