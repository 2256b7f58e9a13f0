"""`vico fetch`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="Data sets to download. With none, list them."),
    ] = None,
) -> None:
    """Download public data sets into the cache, which VICO_CACHE moves."""
    from vico.data import datasets, downloads

    if not names:
        for name, dataset in datasets.DATASETS.items():
            state = "cached" if downloads.find(name) else ""
            print(f"{name:<16} {state:<7} {dataset.description}")
        print(f"\nThe cache is {downloads.cache_folder()}")
        return
    for name in names:  # A misspelt name should stop the command before any long download.
        datasets.dataset(name)
    for name in names:
        print(downloads.fetch(name))
