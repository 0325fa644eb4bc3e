"""Failures whose message is meant for a person: it names the thing, the cause and the way out."""


class ProvisionerError(Exception):
    """An expected failure. It is shown without a traceback."""


class SourceError(ProvisionerError):
    """The source's files could not be had."""

    revision = ""  # The commit, version or image that it failed on, if it got that far.
    keys = ""  # The digest of the keys in `source.verify`, if they could be read.


class ContentError(ProvisionerError):
    """The files are not a valid bundle."""
