"""Running the host's own programs."""

import subprocess

from bayesd.doctor.programs import find_program
from bayesd.errors import BayesdError


def run(program: str, *arguments: object) -> str:
    """Gives its output. A failure is an error that quotes the program's own words."""
    words, path = [*map(str, arguments)], find_program(program)
    if path is None:
        raise BayesdError(f"{program} is not installed")
    done = subprocess.run([path, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split()) or f"exit code {done.returncode}"
        raise BayesdError(f"`{program} {' '.join(words)}` failed: {said}")
    return done.stdout
