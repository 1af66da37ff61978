"""The package's own errors. Any other is the server's or the connection's, as the client raised it."""


class BloomlineError(Exception):
    """The base of the errors below."""


class SetNotFound(BloomlineError):
    """The set, or one of its shards, is missing. It needs a rebuild."""


class SetExists(BloomlineError):
    """A set of that name exists, and either that is not allowed or it is not as described."""


class UncertainWrite(BloomlineError):
    """The connection broke during a write, so each of its items may or may not have been written.

    The write can be sent again unless the set counts repeats. Its answers then tell nothing about the first try.
    """
