"""Given a caption, find its image; given an image, find one of its captions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from vico_eval.images.multimodal.corpus import CaptionBenchmark, Pairs, read_corpus
from vico_eval.images.multimodal.text_encoder import word_table
from vico_eval.images.multimodal.training import fit
from vico_eval.images.retrieval import cca, networks, recall
from vico_eval.settings import RETRIEVAL_TITLES
from vico_eval.task import Benchmark, Embedding, Request, Score


def benchmarks(request: Request) -> Iterator[Benchmark]:
    title, corpus = read_corpus(request)
    for model in dict.fromkeys(request.images.retrieval_model or RETRIEVAL_TITLES):
        yield BENCHMARKS[model](f"{title} ({RETRIEVAL_TITLES[model]})", *corpus)


@dataclass(frozen=True)
class Retrieval(CaptionBenchmark):
    network: ClassVar[type[networks.JointEmbedding]]

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        table = word_table(embedding, self.vocabulary, seed)
        training, validation, test = self.pairs()
        matches = self.matches(table, training, validation, test, seed)
        return [*recall.scores(matches, test.image_of), self.coverage(embedding)]

    def matches(
        self, table: Tensor, training: Pairs, validation: Pairs, test: Pairs, seed: int
    ) -> Tensor:
        """How well each test caption, a row, fits each test image."""
        width = training.images.shape[1]
        network = fit(
            lambda: self.network(table, width), training, validation, self.run.epochs, seed
        )
        return network.matches(test)


class VsePlusPlus(Retrieval):
    network = networks.VsePlusPlus


class OrderEmbeddings(Retrieval):
    network = networks.OrderEmbeddings


class Cca(Retrieval):
    default_seeds = 1
    is_noisy = False

    def matches(
        self, table: Tensor, training: Pairs, validation: Pairs, test: Pairs, seed: int
    ) -> Tensor:
        return cca.matches(table.to(test.tokens.device), training, validation, test)


BENCHMARKS = {"vse++": VsePlusPlus, "order": OrderEmbeddings, "cca": Cca}
