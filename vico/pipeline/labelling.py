"""Reading annotations for the jobs on a label set, in this process and as counting reads them."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from spark_jobs.counting.plan import read_mentions
from spark_jobs.inputs import PATH_SETTINGS, named_paths, require_outside
from spark_jobs.readers.hashing import hashed
from spark_jobs.readers.mentions import SENSE_MARK, Role, coded
from spark_jobs.settings import CountSettings, ReadingSettings
from vico.errors import VicoError
from vico.io import outputs, storage
from vico.labels import held_out
from vico.labels.images import Images
from vico.model import Model

log = logging.getLogger("vico")

# A model's own settings are the defaults: these always, and the others for a table that fits them.
_RENAMING = ("aliases", "exclude", "min_confidence")
_NEVER_INHERITED = ("annotations", "encoding")
_HELD_OUT_SHARE = 0.2
_MOST_IMAGES_TO_READ_AGAIN = 20_000_000


def read_as_counted(
    annotations: Any, given: Mapping[str, Any], counted: Mapping[str, Any]
) -> Images:
    """`given` holds the user's settings, and `counted` those of the model's counts."""
    plain = vars(ReadingSettings())
    inherited = {
        field.name: value
        for field in fields(ReadingSettings)
        if field.name not in (*_NEVER_INHERITED, *given)
        and (value := counted.get(field.name)) not in (None, [], plain[field.name])
    }
    for name in inherited.keys() & PATH_SETTINGS:
        if not storage.exists(inherited[name]):
            log.warning(
                f"The model was counted with {inherited.pop(name)}, which is not there now."
            )
    renaming = {name: value for name, value in inherited.items() if name in _RENAMING}
    settings = ReadingSettings(annotations=annotations, **given, **inherited)
    if not settings.annotations:
        raise VicoError("There are no annotations to read.")
    try:
        return read_images(settings)
    except VicoError:
        if inherited != renaming:
            with suppress(VicoError):
                return read_images(
                    ReadingSettings(annotations=settings.annotations, **given, **renaming)
                )
        raise


def check_output(
    out: str, overwrite: bool, settings: ReadingSettings, counted: Mapping[str, Any]
) -> None:
    """Before the work: that `out` is a new CSV file, apart from all that is read."""
    if not storage.plain_name(out).endswith(".csv") or out.lower().endswith(".zip"):
        raise VicoError(f"--out is written as CSV, so its name should end in .csv, unlike {out}.")
    outputs.require_apart([out], [*named_paths(settings), *map(counted.get, PATH_SETTINGS)])
    require_outside(out, settings)
    if not overwrite:
        outputs.require_absent(out)
    outputs.require_writable(storage.parent(storage.absolute(out)))


def held_out_scores(model: Model, settings: ReadingSettings) -> held_out.SuggestionScores | None:
    """On some of the images that the model counted, taken out of a copy of its counts."""
    is_on_spark = any(table.is_on_spark for table in settings.tables.values())
    if is_on_spark or not (settings.annotations and model.has_label_set):
        return None
    counts = model.label_counts
    if counts.images > _MOST_IMAGES_TO_READ_AGAIN:
        return None
    images = read_images(settings, min(_HELD_OUT_SHARE, held_out.MOST_IMAGES / counts.images))
    with suppress(VicoError):  # The sample may hold no object.
        objects, _ = images.objects_in(counts)
        return held_out.score_suggestions(counts, objects)
    return None


def read_images(settings: ReadingSettings, share: float = 1) -> Images:
    """With `share`, only that share of the images, chosen by a hash of their ids."""
    tables = []
    for table in read_mentions(CountSettings(**vars(settings), no_wordnet=True)):
        if share < 1:
            table = table.filter(hashed(table["image"].combine_chunks()) < share * 2.0**64)
        tables += [table] if len(table) else []
    if not tables:
        return Images(
            pa.array([], pa.string()), [], sparse.csr_array((0, 0)), np.empty((0, 3), int)
        )
    table = pa.concat_tables(tables)
    (image, ids), (term, terms) = coded(table["image"]), coded(table["label"])
    words = pa.array([name.partition(SENSE_MARK)[0] for name in terms.to_pylist()])
    encoded = words.dictionary_encode()
    labels, label = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()[term]

    role = table["role"].to_numpy()
    is_named = label != (labels.index("") if "" in labels else -1)
    is_object, is_attribute = (is_named & (role == one) for one in (Role.OBJECT, Role.ATTRIBUTE))
    cells = np.ones(np.count_nonzero(is_object), np.float32), (image[is_object], label[is_object])
    objects = sparse.csr_array(cells, (len(ids), len(labels))).sign()

    attributes = np.empty((0, 3), np.int32)
    if is_attribute.any():
        rows = pa.table({"image": image, "region": table["region"], "label": label})
        pairs = rows.filter(is_object).join(
            rows.filter(is_attribute), ["image", "region"], join_type="inner", right_suffix="s"
        )
        attributes = np.column_stack(
            [pairs[key].to_numpy() for key in ("image", "label", "labels")]
        )
    return Images(ids, labels, objects, attributes)
