"""Results, and the words for them."""
