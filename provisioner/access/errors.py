class AccessError(Exception):
    """A login, a proxy or a certificate cannot be used. The message is for a person, and holds no secret."""
