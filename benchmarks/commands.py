"""Running the command as a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("hedgerow"))

_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def output(*words):
    return subprocess.run(list(map(os.fspath, words)), capture_output=True, check=True).stdout


def seconds_and_megabytes(*words):
    """Through a small process, since a child's peak starts from its parent's size."""
    started = time.perf_counter()
    peak = int(output(sys.executable, "-c", _MEASURE, COMMAND, *words)) // 1000
    return time.perf_counter() - started, peak
