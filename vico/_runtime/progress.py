"""Progress bars for long work: in a notebook, or on standard error if that is a terminal."""

import html
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much of `total` is done so far."""
    if console.is_jupyter:
        yield from _in_notebook(description, total)
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bars:
        task = bars.add_task(description, total=total)
        yield lambda done: bars.update(task, completed=done)


def _in_notebook(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """As plain HTML: Rich's own bars need ipywidgets."""
    from IPython.display import display

    def bar(done: float) -> dict[str, str]:
        amount = f' value="{done}" max="{total}"' if total else ""
        return {"text/html": f"<progress{amount}></progress> {html.escape(description)}"}

    shown, shown_at = display(bar(0), raw=True, display_id=True), time.monotonic()

    def update(done: float) -> None:
        nonlocal shown_at
        if time.monotonic() > shown_at + 0.2:  # Jupyter drops output that comes too fast.
            shown.update(bar(done), raw=True)
            shown_at = time.monotonic()

    try:
        yield update
    finally:
        shown.update({"text/html": ""}, raw=True)
