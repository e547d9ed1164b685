"""Errors share one root, and their text is written for a person."""


class ScanningError(Exception):
    """Anything that this library refuses."""


class NotJsonError(ScanningError):
    """The bytes are not JSON to any client."""


class NotADescriptorError(ScanningError):
    """The JSON is sound, but is not shaped like a descriptor."""


class UnpinnableError(ScanningError):
    """A client could show this to a model, but it has no single hash or is over a limit."""
