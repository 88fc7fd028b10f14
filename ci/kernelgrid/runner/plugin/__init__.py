"""The part of the runner that lives inside pytest."""
