"""What to count. Every command that counts takes its flags from here."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from spark_jobs.in_memory import InMemory, as_annotations
from vico._runtime.settings import Address, Converted, Repeatable, Settings, setting
from vico.errors import VicoError

NONE = "none"  # in place of a separator or a column
MIN_CONFIDENCE = 0.5

# A path, a table, an iterable of label lists or of records, or several paths or tables.
Annotations: TypeAlias = Converted[object, tuple[str | InMemory, ...]]


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Settings):
    """Annotations."""

    annotations: Annotations = setting(
        (),
        "A file, folder, zip or glob of labels or captions: a table, JSON Lines, COCO, YOLO, VOC, "
        "CVAT, Label Studio, labelme, LVIS, GQA or Open Images. Repeatable.",
        metavar="PATH",
        convert=as_annotations,
    )
    image_column: str | None = setting(
        None,
        f"A table's column of image or product ids, or '{NONE}' if each row is an image.",
        metavar="NAME",
    )
    object_column: Repeatable[str] = setting(
        (), "A table's column of objects or tags. Repeatable.", metavar="NAME"
    )
    attribute_column: Repeatable[str] = setting(
        (), f"A table's column of attributes, or '{NONE}'. Repeatable.", metavar="NAME"
    )
    caption_column: Repeatable[str] = setting(
        (), "A table's column of English captions or alt text. Repeatable.", metavar="NAME"
    )
    region_column: str | None = setting(None, "A table's column of region ids.", metavar="NAME")
    confidence_column: str | None = setting(
        None, f"A table's column of confidences, or '{NONE}'.", metavar="NAME"
    )
    separator: Repeatable[str] = setting(
        (),
        f"What separates several labels in a table's cell, or '{NONE}'; COLUMN=TEXT for one "
        "column. Repeatable. Default: judged from the cells.",
        metavar="TEXT",
    )
    class_names: Address = setting(
        None, "An id,name table for labels that are ids, as in Open Images.", metavar="FILE"
    )
    encoding: str = setting(
        "utf-8", "The encoding of CSV and TSV files, such as cp1252 or utf-16.", metavar="NAME"
    )
    min_confidence: float = setting(
        MIN_CONFIDENCE,
        "A label with a lower confidence is absent.",
        metavar="C",
        at_least=0,
        at_most=1,
    )
    same_images: bool = setting(
        False, "An image's name or id means the same image in every file, folder and split."
    )
    exclude: Repeatable[str] = setting(
        (), "A label to leave out; * stands for any text. Repeatable.", metavar="LABEL"
    )
    aliases: Address = setting(
        None, "An alias,label table that renames labels as they are counted.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if NONE in self.object_column:
            raise VicoError(f"--object-column cannot be '{NONE}': name a column, or leave it out.")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise VicoError(f"--encoding: no text encoding is called {self.encoding!r}.") from None

    @property
    def annotation_paths(self) -> list[str]:
        return [item for item in self.annotations if isinstance(item, str)]

    @property
    def tables(self) -> dict[str, InMemory]:
        return {item.name: item for item in self.annotations if isinstance(item, InMemory)}


@dataclass(frozen=True, kw_only=True)
class CountSettings(ReadingSettings):
    """Sources."""

    visual_genome: Address = setting(None, "Visual Genome's folder, as downloaded.", metavar="DIR")
    imagenet: Address = setting(
        None, "ImageNet's image counts per synset, or a list of its image names.", metavar="FILE"
    )
    wordnet: Address = setting(
        None, "WordNet 3.0, as a zip or folder. Default: the download cache.", metavar="PATH"
    )
    no_wordnet: bool = setting(False, "Count every label as one word, without WordNet.")
    words: Literal["labels", "paper"] | None = setting(
        None,
        "Whole labels and lemmas, or the paper's split lemmas. Default: labels; with --recipe "
        "paper in `vico run`, paper.",
    )
    taxonomy: Address = setting(
        None, "A child,parent table that gives your labels their hypernyms.", metavar="FILE"
    )
    synonyms: bool = setting(False, "Also count the synonym type, over all of WordNet.")
    engine: Literal["auto", "local", "spark"] = setting(
        "auto", "Where to count. auto takes a running Spark, and else this machine's cores."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.no_wordnet and (self.wordnet or self.synonyms):
            needs_it = "--wordnet" if self.wordnet else "--synonyms"
            raise VicoError(f"--no-wordnet cannot go with {needs_it}.")

    @property
    def has_sources(self) -> bool:
        return bool(self.visual_genome or self.imagenet or self.annotations)

    @property
    def counts_synsets(self) -> bool:
        """Whether Visual Genome's labels are replaced by their synsets, as in the paper."""
        return self.words == "paper" and not self.no_wordnet

    @property
    def needs_wordnet(self) -> bool:
        for_hypernyms = self.annotations and not self.taxonomy
        return not self.no_wordnet and bool(
            self.visual_genome or self.imagenet or self.synonyms or for_hypernyms
        )
