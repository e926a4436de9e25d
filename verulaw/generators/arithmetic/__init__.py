"""Arithmetic steps that need no search. Each is valid wherever it is written, and is offered where its terms occur."""
