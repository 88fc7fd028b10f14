"""The files in reports/."""
