"""`verulaw lsp`: a language server that offers the commands as code actions. See docs/editors.md."""
