"""Does this kernel work on that chip with this SDK version?"""

__all__ = ["Unsupported"]


class Unsupported(Exception):
    """Raise this, with the reason, from a test or a backend that cannot do what is asked."""
