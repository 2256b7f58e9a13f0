"""Given a caption, find its image; given an image, find one of its captions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from vico_eval.images.multimodal.corpus import CaptionArrays, CaptionBenchmark, read_corpus
from vico_eval.images.multimodal.training import fit
from vico_eval.images.retrieval import cca, networks, recall
from vico_eval.registry import RETRIEVAL_TITLES, CaptionSettings
from vico_eval.task import Benchmark, Score, Skipped

NETWORKS: dict[str, type[networks.JointEmbedding]] = {
    "vse++": networks.VsePlusPlus,
    "order": networks.OrderEmbeddings,
}


def benchmarks(settings: CaptionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    title, corpus, unreadable = read_corpus(settings)
    yield from unreadable.skipped()
    for model in dict.fromkeys(settings.retrieval_model or RETRIEVAL_TITLES):
        name = f"{title} ({RETRIEVAL_TITLES[model]})"
        yield Cca(name, *corpus) if model == "cca" else Retrieval(name, *corpus, NETWORKS[model])


@dataclass(frozen=True)
class Retrieval(CaptionBenchmark):
    network: type[networks.JointEmbedding]

    def train_and_test(
        self, table: Tensor, splits: list[CaptionArrays], seed: int
    ) -> Iterable[Score]:
        training, validation, test = splits
        build = partial(self.network, table, training.images.shape[1])
        network = fit(build, training, validation, self.settings.epochs, seed)
        return recall.scores(network.matches(test), test.image_of)


class Cca(CaptionBenchmark):
    default_seeds = 1
    is_noisy = False

    def train_and_test(
        self, table: Tensor, splits: list[CaptionArrays], seed: int
    ) -> Iterable[Score]:
        test = splits[2]
        return recall.scores(cca.matches(table.to(test.tokens.device), *splits), test.image_of)
