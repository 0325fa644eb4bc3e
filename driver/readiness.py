"""Why the plugin cannot do its job at the moment, by part. /readyz prints it."""

import structlog

log = structlog.get_logger()


class Readiness:
    def __init__(self, *parts: str) -> None:
        self.problems = dict.fromkeys(parts, "starting")

    def failed(self, part: str, cause: str) -> None:
        if self.problems.get(part) != cause:
            log.error(f"Not ready: {cause}", part=part)
        self.problems[part] = cause

    def ok(self, part: str) -> None:
        if self.problems.pop(part, None) and not self.problems:
            log.info("Ready")
