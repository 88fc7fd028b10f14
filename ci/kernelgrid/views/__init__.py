"""The matrix for people: the terminal, the page, Markdown and badges."""
