"""Finding and reading the tables that benchmarks come in."""

from collections.abc import Callable, Iterator

from vico.data import downloads
from vico.data.datasets import DATASETS
from vico.errors import VicoError
from vico.io import storage
from vico.io.storage import Uri
from vico.io.tables import Names, read_columns
from vico_eval.task import Skipped


def find_files(data_set: str, data_dir: Uri | None) -> list[str]:
    """The data set's files in the order of `vico.data.datasets`, or none."""
    folder = downloads.find(data_set, data_dir)
    return [storage.join(folder, file.name) for file in DATASETS[data_set].files] if folder else []


def absent(name: str, data_set: str) -> Skipped:
    return Skipped(name, "its data is absent", data_set)


def not_here(title: str, data_set: str) -> VicoError:
    """For a task that has one data set, and runs only when it is named."""
    return VicoError(f"{title} is not here. To get it: vico fetch {data_set}")


def read_rows(
    uri: str,
    required: Names,
    optional: Names | None = None,
    is_data: Callable[[list[str]], bool] | None = None,
) -> Iterator[dict[str, str]]:
    """Each row's cells by column, stripped. A table without rows is a mistake."""
    batch = None
    for batch in read_columns(uri, required, optional, is_data=is_data):
        for cells in zip(*batch.values(), strict=True):
            yield {key: cell.strip() for key, cell in zip(batch, cells, strict=True)}
    if batch is None:
        raise VicoError(f"{uri} has a header but no rows.")
