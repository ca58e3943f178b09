"""Errors and notices about the input, and help with wording them."""

import contextlib
import difflib
import itertools
import sys
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator


class HedgerowError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class MissingExtraError(HedgerowError):
    pass


class ClusterError(HedgerowError):
    """A fault of the cluster. Unlike the failure of one learner, it ends the run."""


class StoppedError(Exception):
    """The time ran out, or the user pressed Ctrl-C."""


class Notice(UserWarning):
    """Something that hedgerow decided about the input, which the user should know."""


def notify(message: str) -> None:
    """The warning points at the user's own line."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = itertools.takewhile(
        lambda frame: frame.f_globals.get("__name__", "").startswith("hedgerow"), frames
    )
    warnings.warn(message, Notice, stacklevel=1 + len(list(ours)))


def listed(items: Iterable[object], most: int = 8) -> str:
    quoted = [f'"{item}"' for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean "price"?', or nothing where no choice is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""


def chosen(option: str, given: str, choices: Collection[str]) -> str:
    """The choice that an option names, in any letter case."""
    if (word := given.strip().lower()) not in choices:
        raise HedgerowError(
            f'{option} cannot be "{given}".{suggestion(word, choices)} '
            f"Choose from {listed(choices)}."
        )
    return word


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """For a block that imports an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs the package "{error.name}". In a clone of hedgerow, run: '
            f"pip install '.[{extra}]'"
        ) from error


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters in users' text are shown, and never reach the terminal as commands."""
    return "".join(own if own.isprintable() else ascii(own)[1:-1] for own in text)


def check_rules(*rules: tuple[bool, str]) -> None:
    """Each is whether it holds, and what to say if not."""
    for holds, rule in rules:
        if not holds:
            raise HedgerowError(f"{rule}.")


def check_seed(seed: int) -> None:
    check_rules((0 <= seed < 2**32, f"--seed must be from 0 to {2**32 - 1}"))


def check_budget(budget: float | None) -> None:
    check_rules((budget is None or budget > 0, "--budget must be a number of seconds above 0"))


def check_jobs(jobs: int | None) -> None:
    if jobs == 0:
        raise HedgerowError("--jobs must be other than 0.")
