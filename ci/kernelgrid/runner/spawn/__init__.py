"""Starting test processes, and cleaning up after them."""
