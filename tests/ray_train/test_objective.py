"""The pairs and the start, against dense matrices."""

import numpy as np
import pytest
import torch

from ray_train.cluster.worker import Worker
from ray_train.data.objective import split_types, whole_batch
from ray_train.data.pair_keys import Purpose, bucket, pack, unpack
from ray_train.data.shard import load_shard
from ray_train.fitting.spectral import Ppmi, spectral_vectors
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from vico import load_counts


def prepare(counts, **settings):
    settings = make_plan(counts, TrainSettings(**settings)).settings
    shard = load_shard(load_counts(counts), settings, Worker())
    return shard, split_types(shard, settings), settings


def dense(shard, pairs, values):
    """Symmetric, and numbered as the stored counts are."""
    rows, columns = shard.stored_ids[pairs.rows], shard.stored_ids[pairs.columns]
    matrix = np.zeros((120, 120))
    np.add.at(matrix, (rows, columns), values.numpy() / 2)
    return matrix + matrix.T


def test_keys_round_trip_and_spread_evenly():
    first, second = torch.randint(2**31 - 1, (2, 1000), generator=torch.Generator().manual_seed(0))
    larger, smaller = unpack(pack(first, second))
    assert torch.equal(larger.long(), first.maximum(second))
    assert torch.equal(smaller.long(), first.minimum(second))
    grid = pack(*torch.tril_indices(300, 300))
    cells = 4 * bucket(grid, 3, Purpose.SHARD) + bucket(grid, 4, Purpose.BLOCK)
    assert cells.bincount().numpy() == pytest.approx(len(grid) / 12, rel=0.06)


def test_the_papers_pairs_are_means_over_matrix_entries(counts, planted):
    shard, types, settings = prepare(counts, recipe="paper", held_out=0)
    in_any_type = sum(planted.values()) > 0
    for data in types:
        nonzero, zero = whole_batch(shard, data, settings)
        seen = planted[data.name] > 0
        unseen = in_any_type & ~seen & ~np.eye(120, dtype=bool)
        assert dense(shard, nonzero, nonzero.weights) == pytest.approx(seen / seen.sum())
        assert dense(shard, zero, zero.weights) == pytest.approx(unseen / unseen.sum())
        counted = planted[data.name][
            shard.stored_ids[nonzero.rows], shard.stored_ids[nonzero.columns]
        ]
        assert nonzero.targets.numpy() == pytest.approx(np.log(counted))


def test_glove_weighting_lowers_rare_pairs_only(counts):
    shard, (data, *_), settings = prepare(counts, weighting="glove")
    weighted = whole_batch(shard, data, settings).nonzero
    equal = whole_batch(shard, data, TrainSettings()).nonzero
    expected = np.minimum(data.counted.counts.numpy() / 100, 1) ** 0.75
    assert (weighted.weights / equal.weights).numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("only", [(), ("context",)])
def test_zero_pairs_are_zero_and_held_out_pairs_are_never_trained_on(counts, planted, recipe, only):
    shard, types, settings = prepare(counts, recipe=recipe, types=only, held_out=0.2)
    for data in types:
        batch, matrix = whole_batch(shard, data, settings), planted[data.name]
        assert len(batch.zero.rows) > 100
        assert not dense(shard, batch.zero, batch.zero.weights)[matrix > 0].any()
        rows, columns = (shard.stored_ids[ids] for ids in unpack(data.held_out.keys))
        assert np.array_equal(matrix[rows, columns], data.held_out.counts)
        assert (data.held_out.counts > 0).sum() == (data.held_out.counts == 0).sum() > 100
        for pairs in batch:
            assert not dense(shard, pairs, pairs.weights)[rows, columns].any()


def test_minimum_count_and_cap_keep_the_frequent_words(counts, planted):
    totals = sum(planted.values()).sum(1)
    shard, _, _ = prepare(counts, min_count=1000)
    assert sorted(shard.stored_ids.tolist()) == np.flatnonzero(totals >= 1000).tolist()
    shares = sum(matrix.sum(1) / matrix.sum() for matrix in planted.values())
    shard, types, _ = prepare(counts, max_words=30, held_out=0)
    kept = shard.stored_ids.numpy()
    assert kept.tolist() == np.argsort(-shares)[:30].tolist()
    for data in types:
        assert data.frequency.tolist() == planted[data.name][np.ix_(kept, kept)].sum(1).tolist()


def test_spectral_vectors_match_a_dense_svd(counts, planted):
    shard, types, _ = prepare(counts, held_out=0)
    weights, blocks = [1.0, 1.0, 2.0], []
    importance = torch.linspace(1, 2, len(shard.words))
    matrices = [Ppmi(data, Worker()) for data in types]
    vectors = torch.randn(len(shard.words), 3, generator=torch.Generator().manual_seed(0))
    for stored, weight, sparse in zip(planted.values(), weights, matrices, strict=True):
        matrix = stored[np.ix_(shard.stored_ids, shard.stored_ids)]
        frequency = matrix.sum(1)
        with np.errstate(all="ignore"):
            pmi = np.log(matrix * matrix.sum() / np.outer(frequency, frequency))
            ppmi = np.where(matrix > 0, pmi, 0).clip(0)
            lengths = np.linalg.norm(ppmi, axis=1, keepdims=True)
            scaled = np.nan_to_num(ppmi / np.sqrt(lengths * lengths[frequency > 0].mean()))
        blocks.append(weight * scaled * importance.numpy()[:, None])
        own = ppmi[frequency > 0]
        means = own @ vectors.numpy() / own.sum(1, keepdims=True)
        assert sparse.partner_means(vectors).numpy() == pytest.approx(means, abs=1e-5)
    left, values, _ = np.linalg.svd(np.hstack(blocks))
    expected = left[:, :6] * values[:6]
    ours = spectral_vectors(matrices, weights, importance, rank=6).numpy()
    assert ours @ ours.T == pytest.approx(expected @ expected.T, abs=5e-3)
