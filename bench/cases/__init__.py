"""One module a topic. Each has a list `CASES`, and its docstring's first line heads its table."""
