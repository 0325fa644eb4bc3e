class AccessError(Exception):
    """A login, a proxy or a certificate cannot be used. The message is for a person, and holds no secret."""


class PluginFailure(AccessError):
    """`last_words` is the end of its standard error. That may be secret, so it is not in the message."""

    def __init__(self, message: str, last_words: str) -> None:
        super().__init__(message)
        self.last_words = last_words
