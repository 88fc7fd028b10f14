"""The views of a matrix: terminal, HTML, Markdown and JSON."""
