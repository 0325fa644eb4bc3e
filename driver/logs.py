"""One JSON object per line on standard output."""

import logging
import sys

import structlog
from structlog import processors
from structlog.typing import Processor


def configure(level: str) -> None:
    chain: list[Processor] = [processors.add_log_level, processors.TimeStamper(fmt="iso"), processors.format_exc_info]
    structlog.configure(
        [*chain, processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stdout),
    )
    libraries = logging.StreamHandler(sys.stdout)
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processors.JSONRenderer(), foreign_pre_chain=chain))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
