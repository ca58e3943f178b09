"""Timing, and tables in Markdown."""

import ctypes
import gc
import statistics
import sys
import time


def seconds(call, *arguments):
    _settle_memory()
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def _settle_memory():
    """glibc tidies freed blocks at the next large request, which would bill one library for
    dropping another's model: up to a second after YDF's."""
    gc.collect()
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def median_seconds(call, *arguments, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *names):
    print(f"\n### {title}\n")
    print_row(*names)
    print("|---" * len(names) + "|")


def print_means(**ratios):
    means = (
        f"{name.replace('_', ' ')} {statistics.geometric_mean(own):.2f} "
        f"({min(own):.2f} to {max(own):.2f})"
        for name, own in ratios.items()
        if own
    )
    print(f"\nGeometric mean: {'; '.join(means)}.")
