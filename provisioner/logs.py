"""One JSON object per line on standard output, for our own lines and every library's."""

import logging
import sys
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from provisioner.api.redaction import Redactor, everywhere

# Each reconcile runs in a task of its own, and sets its bundle's redactor here.
redactor: ContextVar[Redactor | None] = ContextVar("redactor", default=None)


def configure(level: str) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        _redact,
    ]
    structlog.configure(
        processors=[*shared, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stdout),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *shared],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    # These two say only that a handler of ours ran, once for every watch event.
    for name in ("kopf.objects", "kopf.activities"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # These would repeat themselves each time that kopf is started anew. We log the cause once.
    for name in ("kopf._core.engines.activities", "kopf._core.reactor.running", "kopf._core.reactor.orchestration"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _redact(_logger: WrappedLogger, _method: str, entry: EventDict) -> EventDict:
    redact = redactor.get() or everywhere
    for key in entry.keys() & {"event", "error", "exception", "message", "server"}:
        entry[key] = redact(str(entry[key]))
    return entry
