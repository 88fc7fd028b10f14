"""matrix.toml and expected.toml."""
