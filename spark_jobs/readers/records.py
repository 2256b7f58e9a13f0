"""ViCo's own records, one image each, as JSON Lines or Parquet."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.mentions import (
    SENSE_MARK,
    Role,
    as_ids,
    as_shares,
    flatten,
    mentions,
    terms,
)
from spark_jobs.readers.splits import FileSplit, blocks
from vico.errors import VicoError
from vico.io import storage
from vico.lexicon.words import lemma_of, normalize

_LINE_END = re.compile(rb"[\n\r]")
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LABELS = pa.list_(pa.string())
_FIELDS = ("names", "synsets", "attributes")
_EXAMPLE = '{"image_id": "17", "regions": [{"names": ["fork"], "attributes": ["shiny"]}]}'

_Labels = tuple[str | None, ...] | str | None
_Score = float | bool | str | None


class Region(msgspec.Struct, gc=False):
    names: _Labels
    synsets: _Labels = None
    attributes: _Labels = None
    confidence: _Score = None
    score: _Score = None


class Record(msgspec.Struct, gc=False):
    image_id: str | int | float
    regions: list[Region] | None


_DECODER = msgspec.json.Decoder(Record)


def as_records(rows: list[Any], name: str) -> list[Record]:
    try:
        plain = msgspec.to_builtins(rows, enc_hook=lambda value: np.asarray(value).tolist())
        return msgspec.convert(plain, list[Record])
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        raise VicoError(f"{name}: {error}. A record looks like {_EXAMPLE}") from None


def read_lines(stream: IO[bytes], split: FileSplit) -> Iterator[pa.Table]:
    for records in decoded_lines(stream, split, _DECODER):
        yield from from_records(split, records)


def decoded_lines(
    stream: IO[bytes], split: FileSplit, decoder: msgspec.json.Decoder[Any]
) -> Iterator[list[Any]]:
    for offset, block, _ in blocks(stream, split, _LINE_END):
        try:
            yield decoder.decode_lines(block)
        except _UNREADABLE as error:
            raise _line_error(split, offset, block, decoder, error) from None


def from_records(split: FileSplit, records: Sequence[Record]) -> Iterator[pa.Table]:
    per_image = [record.regions or [] for record in records]
    regions = list(chain.from_iterable(per_image))
    image = np.repeat(np.arange(len(records)), np.array(list(map(len, per_image)), np.int64))
    columns = [
        [region.names for region in regions],
        [region.synsets for region in regions],
        [region.attributes for region in regions],
    ]
    lists = [
        pa.array([(cell,) if type(cell) is str else cell for cell in column], _LABELS)
        for column in columns
    ]
    scores = [one.score if one.confidence is None else one.confidence for one in regions]
    texts = None
    if scores.count(None) < len(scores):
        texts = pa.array([None if score is None else str(score) for score in scores], pa.string())
    return _mentions(split, [record.image_id for record in records], image, texts, *lists)


def from_arrow(split: FileSplit, batch: pa.RecordBatch) -> Iterator[pa.Table]:
    try:
        image, regions = flatten(batch["regions"])
        fields = dict(zip(regions.type.names, regions.flatten(), strict=True))
        absent = dict.fromkeys(_FIELDS[1:], pa.nulls(len(regions), _LABELS))
        lists = [_as_lists((absent | fields)[name]) for name in _FIELDS]
        ids = batch["image_id"].to_pylist()
        given = [fields[key].cast(pa.string()) for key in ("confidence", "score") if key in fields]
    except (KeyError, AttributeError, pa.ArrowException):
        raise VicoError(f"{split.name}: its rows are not shaped like {_EXAMPLE}.") from None
    return _mentions(split, ids, image, pc.coalesce(*given) if given else None, *lists)


def word_with_sense(label: str, synset: str | None) -> str:
    word, sense = normalize(label), "_".join((synset or "").lower().split())
    word = word or normalize(lemma_of(sense))
    return f"{word}{SENSE_MARK}{sense}" if word and sense else word


def _as_lists(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        offsets = np.arange(len(column) + 1, dtype=np.int32)
        column = pa.ListArray.from_arrays(offsets, column, mask=column.is_null())
    return column.cast(_LABELS)


def _mentions(
    split: FileSplit,
    raw_ids: list[Any],
    image: np.ndarray,
    scores: pa.Array | None,
    names: pa.Array,
    synsets: pa.Array,
    attributes: pa.Array,
) -> Iterator[pa.Table]:
    ids = as_ids(raw_ids)
    if None in raw_ids or pc.any(pc.equal(ids, "")).as_py():
        raise VicoError(f"{split.name}: a record has an empty image_id.")
    try:
        confidence = None if scores is None else as_shares(numbers_in(scores))
    except ValueError as error:
        raise VicoError(
            f"{split.name}: a region's confidence is {str(error)[:80]!r}, not a number from 0 to 1."
        ) from None

    key, description = split.new_regions(len(image)), split.new_regions(len(ids))[image]

    def labelled(role: Role, regions: np.ndarray, labels: pa.DictionaryArray) -> pa.Table:
        scores = confidence[regions] if confidence is not None and role == Role.OBJECT else None
        return mentions(
            ids, image[regions], role, key[regions], labels, description[regions], confidence=scores
        )

    yield mentions(ids, np.arange(len(ids)), Role.IMAGE)
    described, qualities = flatten(attributes)
    yield labelled(Role.ATTRIBUTE, described, terms(qualities, normalize))
    (owner, labels), (sense_owner, senses) = flatten(names), flatten(synsets)
    if not len(senses):
        yield labelled(Role.OBJECT, owner, terms(labels, normalize))
        return
    # Equally many names and synsets pair up in order. Otherwise the first synset serves all.
    name_count = np.bincount(owner, minlength=len(image))
    sense_count = np.bincount(sense_owner, minlength=len(image))
    rank = np.arange(len(owner)) - (np.cumsum(name_count) - name_count)[owner]
    chosen = (np.cumsum(sense_count) - sense_count)[owner]
    chosen += np.where((name_count == sense_count)[owner], rank, 0)
    paired = senses.take(pa.array(chosen, mask=sense_count[owner] == 0))
    nameless = name_count[sense_owner] == 0
    for regions, given, meanings in (
        (owner, labels, paired),
        (sense_owner[nameless], "", senses.filter(nameless)),
    ):
        joined = pc.binary_join_element_wise(given, meanings, "\0", null_handling="replace")
        objects = terms(joined, lambda pair: word_with_sense(*pair.rsplit("\0", 1)))
        yield labelled(Role.OBJECT, regions, objects)


def _line_error(
    split: FileSplit,
    offset: int,
    block: bytes,
    decoder: msgspec.json.Decoder[Any],
    cause: Exception,
) -> VicoError:
    number = 1
    with storage.open_stream(split.file.uri, split.member) as stream:
        while offset and (piece := stream.read(min(offset, 1 << 24))):
            number, offset = number + piece.count(b"\n"), offset - len(piece)
    for line in block.split(b"\n"):
        try:
            decoder.decode_lines(line)
        except _UNREADABLE as error:
            cause = error
            break
        number += 1
    if isinstance(cause, UnicodeDecodeError):
        return VicoError(f"{split.name}, line {number:,}: not UTF-8 text. Save the file as UTF-8.")
    return VicoError(f"{split.name}, line {number:,}: {cause}. A line looks like {_EXAMPLE}")
