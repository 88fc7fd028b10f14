"""Facts about the running test, for its result. Any helper can add one, without a fixture."""

current: dict[str, str] = {}
