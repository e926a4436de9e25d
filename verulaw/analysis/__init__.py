"""Static analyses of one function's body: write sets, symbolic execution, and the facts at a program point."""
