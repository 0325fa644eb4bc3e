import time


def eventually(check, timeout=60):
    """Return the first truthy result of `check`. An AssertionError means "not yet", and is raised at the end."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            assert result, f"still {result!r} after {timeout}s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)
