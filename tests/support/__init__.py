"""What the tests share: a scratch project, and doubles of machines and of GitHub."""
