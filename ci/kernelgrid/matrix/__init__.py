"""What the results mean. Nothing here reads, writes or prints."""
