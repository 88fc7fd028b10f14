"""JUnit XML: standard enough for any CI viewer, with all the rest in properties."""

PREFIX = "kernelgrid."
COLUMN_FIELDS = (
    "state",
    "evidence",
    "reason",
    "run",
    "started",
    "commit",
    "vendor",
    "chip",
    "driver",
    "command",
    "setup",
    "partial",
    "split",
)
# The suite that holds an environment's state when no real suite does. It has no results.
STATE_SUITE = "_environment"
# Never masked: a password such as "device" must not change what a file means.
STRUCTURE = {
    PREFIX + key for key in ("format", "env", "suite", "suites", "state", "evidence", "status")
}
