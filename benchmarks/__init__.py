"""Speed and accuracy against other libraries (peers). docs/benchmarks.md lists the commands."""
