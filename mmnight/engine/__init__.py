"""The runner, its loops and hooks, and the files that a run leaves."""
