"""What the controller and the worker say to each other, as one line of JSON each way."""

from dataclasses import dataclass, field

SECONDS = 30  # For one try, whatever the receiver does.


@dataclass(frozen=True)
class Question:
    """Without a title, the URL is only checked."""

    url: str = field(repr=False)
    title: str = ""
    lines: tuple[str, ...] = ()
    is_failure: bool = False
    reached: tuple[str, ...] = ()  # From the answer to the last try.


@dataclass(frozen=True)
class Answer:
    problem: str = ""  # A clause in our own words, which never quotes the URL or the receiver.
    is_final: bool = False  # Another try cannot help.
    reached: tuple[str, ...] = ()  # Hashes of those of the URL's channels or numbers that have the message.
    pause: float = 0  # What the service wants between two messages.
