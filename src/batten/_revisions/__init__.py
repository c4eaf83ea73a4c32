"""Each file learns one thing about a problem from its posterior. An option names it."""
