"""The count command, which `vico count` and spark-submit both run.

spark-submit [its options] spark_jobs/count.py SOURCES --out URI
"""

import sys
from pathlib import Path
from typing import Annotated

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # a checkout needs no install

import typer

from spark_jobs.settings import CountSettings
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_cli.process import run_app

Out = Annotated[
    str, typer.Option("--out", metavar="URI", help="The folder or s3:// prefix for the counts.")
]


@settings_as_flags
def count_command(
    settings: CountSettings, out: Out, overwrite: Overwrite = False, verbose: Verbose = False
) -> None:
    """Count which words are seen together in annotated images."""
    from spark_jobs.job import count
    from spark_jobs.summary import summary

    print(summary(count(settings, out, overwrite=overwrite, verbose=verbose)))
    print(f"\nWrote {out}")


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(count_command)
    run_app(app)
