"""One run of one environment."""
