"""Joint training of one model as prover and as judge (arXiv 2506.01369). Only `policy` and `trainers` load torch."""
