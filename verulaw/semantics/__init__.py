"""Name resolution, type inference, the call graph and premise selection."""
