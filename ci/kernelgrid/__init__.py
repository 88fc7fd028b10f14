"""Does this kernel work on that chip with this SDK version?"""

from kernelgrid.model.facts import record_figure

__all__ = ["Unsupported", "record_figure"]
__version__ = "0.2.0"


class Unsupported(Exception):
    """Raise this, with the reason, from a test or a backend that cannot do what is asked."""
