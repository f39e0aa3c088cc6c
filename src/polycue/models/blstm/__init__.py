"""Temporal phase detection with bidirectional LSTMs on windows (Sun et al. 2017)."""
