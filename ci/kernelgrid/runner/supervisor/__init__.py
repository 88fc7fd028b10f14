"""The process that runs the suites, and outlives whatever their tests do."""
