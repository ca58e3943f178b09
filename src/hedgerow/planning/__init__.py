"""Dynamic programming for Markov decision processes."""
