"""One atheris process, under a cap on memory and time. It keeps the shortest input of each finding, and goes on."""

import resource
import signal
import sys
import traceback
from pathlib import Path

import atheris

from tests import fuzz

MOST_MEMORY = 2 << 30
MOST_CPU_SECONDS = 2  # For one input.
LONGEST_INPUT = 4096


class TooSlow(BaseException):
    pass


def main(name, folder, seconds):
    with atheris.instrument_imports(include=["provisioner", "driver"]):
        target = fuzz.load(name)
    for number, seed in enumerate(target.SEEDS):
        (folder / f"corpus/seed-{number}").write_bytes(seed)
    quoted = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.WORDS)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in quoted))
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    signal.signal(signal.SIGPROF, _interrupt)

    @atheris.instrument_func
    def attempt(data):
        try:
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
            try:
                target.check(data)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, SystemExit, TooSlow) as error:
            _keep(error, data, folder / "findings")

    options = {
        "max_total_time": seconds,
        "max_len": LONGEST_INPUT,
        "len_control": 20,
        "timeout": 300,  # For a hang in C, which no signal handler interrupts.
        "report_slow_units": 300,
        "dict": folder / "words",
        "artifact_prefix": f"{folder}/findings/",
    }
    atheris.Setup([name, str(folder / "corpus"), *(f"-{key}={value}" for key, value in options.items())], attempt)
    atheris.Fuzz()


def _interrupt(*_):
    raise TooSlow


def _keep(error, data, findings):
    ours = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(Path.cwd())
        and ".venv" not in frame.filename
        and frame.filename != __file__
    ]
    place = findings / f"{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
    if not place.exists() or len(data) < place.stat().st_size:
        place.write_bytes(data)
        place.with_suffix(".txt").write_text("".join(traceback.format_exception(error, limit=-8)), errors="replace")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
