"""The rewrites that may make an existing proof shorter or cheaper. The solver decides which of them apply."""
