"""What Nox's side and the runner tell each other: the plan, and the journal."""
