"""`nox -s bench`: each piece of work beside its baseline, in one run on one machine."""
