"""The pairs and the start, against dense matrices."""

import numpy as np
import pytest
import torch

from ray_train.cluster.worker import Worker
from ray_train.data import entries
from ray_train.data.blocks import in_blocks
from ray_train.data.groups import group_words
from ray_train.data.objective import loss_terms
from ray_train.data.shard import load_shard
from ray_train.fitting.spectral import Ppmi, add_partner_means, spectral_vectors
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from vico import load_counts


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    for module in ("entries", "objective", "reading"):
        monkeypatch.setattr(f"ray_train.data.{module}.CHUNK", 333)


def prepare(counts, **settings):
    settings = make_plan(counts, TrainSettings(**settings)).settings
    shard = load_shard(load_counts(counts), settings, Worker())
    return shard, list(loss_terms(shard, settings))


def dense(shard, term, by_level=None):
    """Of weights unless told otherwise, and numbered as the stored counts are."""
    cells = (shard.stored_ids[ids(term.entries)] for ids in (entries.rows_of, entries.columns_of))
    values = term.weights if by_level is None else by_level
    matrix = np.zeros((120, 120))
    np.add.at(matrix, tuple(cells), values[entries.levels_of(term.entries)])
    assert np.array_equal(matrix, matrix.T)
    return matrix


def test_entries_round_trip_and_sort_on_any_number_of_threads(monkeypatch):
    random = np.random.default_rng(0)
    rows, columns = random.integers(entries.MOST_WORDS, size=(2, 5000), dtype=np.int32)
    rows[0] = columns[1] = entries.MOST_WORDS - 1
    counts = np.append(2 ** random.uniform(0, 63, 4999), 2.0**63)
    packed = entries.pack(rows, columns, entries.as_levels(np.log(counts)))
    assert np.array_equal(entries.rows_of(packed), rows)
    assert np.array_equal(entries.columns_of(packed), columns)
    assert np.exp(entries.LEVEL_VALUES[entries.levels_of(packed)]) == pytest.approx(counts, 7e-4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert np.array_equal(entries.sort(packed.copy()), np.sort(packed))


def test_the_papers_pairs_are_means_over_matrix_entries(counts, planted):
    shard, terms = prepare(counts, recipe="paper", held_out=0)
    in_any_type = sum(planted.values()) > 0
    for matrix, (nonzero, zero) in zip(planted.values(), terms, strict=True):
        seen = matrix > 0
        unseen = in_any_type & ~seen & ~np.eye(120, dtype=bool)
        assert dense(shard, nonzero) == pytest.approx(seen / seen.sum())
        assert dense(shard, zero) == pytest.approx(unseen / unseen.sum())
        assert dense(shard, nonzero, np.exp(entries.LEVEL_VALUES)) == pytest.approx(matrix, 7e-4)


def test_glove_weighting_lowers_rare_pairs_only(counts, planted):
    shard, ((nonzero, _), *_) = prepare(counts, weighting="glove", held_out=0)
    matrix = planted["object_attribute"]
    expected = np.minimum(matrix / 100, 1) ** 0.75 / np.count_nonzero(matrix)
    assert dense(shard, nonzero) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("only", [(), ("context",)])
def test_zero_pairs_are_zero_and_hidden_pairs_are_never_trained_on(counts, planted, recipe, only):
    shard, terms = prepare(counts, recipe=recipe, types=only, held_out=0.2)
    for data, (nonzero, zero) in zip(shard.types, terms, strict=True):
        matrix, (test, validation, _) = planted[data.name], data.held_out
        assert len(zero.entries) > 100
        assert not dense(shard, zero)[matrix > 0].any()
        assert (test[:, 2] > 0).sum() == (test[:, 2] == 0).sum() > 100
        hidden = np.concatenate([test, validation])
        assert len(np.unique(np.sort(hidden[:, :2]), axis=0)) == len(hidden) > len(test) + 20
        rows, columns = shard.stored_ids[hidden[:, :2]].T
        assert np.array_equal(matrix[rows, columns], hidden[:, 2])
        assert not (dense(shard, nonzero) + dense(shard, zero))[rows, columns].any()
        trained_on = matrix * (dense(shard, nonzero) > 0)
        assert np.array_equal(data.frequency, trained_on.sum(1)[shard.stored_ids])


def test_minimum_count_and_cap_keep_the_frequent_words(counts, planted):
    totals = sum(planted.values()).sum(1)
    shard, _ = prepare(counts, min_count=1000)
    assert sorted(shard.stored_ids) == np.flatnonzero(totals >= 1000).tolist()
    shares = sum(matrix.sum(1) / matrix.sum() for matrix in planted.values())
    shard, _ = prepare(counts, max_words=30, held_out=0)
    kept = shard.stored_ids
    assert set(kept) == set(np.argsort(-shares)[:30])
    for data in shard.types:
        assert data.frequency.tolist() == planted[data.name][np.ix_(kept, kept)].sum(1).tolist()


def test_a_step_updates_few_of_many_rare_words_and_every_common_one():
    partners = 3_000_000 // np.random.default_rng(0).permutation(np.arange(1, 300_001))
    order, groups = group_words(partners[None], partners[None])
    assert sorted(order) == [i for group in groups for i in group.ids] == list(range(300_000))
    updates = np.zeros(300_000)
    for step in range(16):
        due = order[[i for group in groups if group.is_due(step) for i in group.ids]]
        assert len(due) < 40_000
        updates[due] += 1
    assert updates.min() == 1
    assert updates[partners >= 1000].min() == 16
    assert all(group.in_run_of(5).is_due(0) for group in groups)


def test_blocks_are_even_and_hold_every_entry_once(counts):
    shard, ((nonzero, _), *_) = prepare(counts)
    ((blocks, weights),) = in_blocks(nonzero, shard.groups, 400, 0, Worker())
    assert np.array_equal(torch.cat(blocks).sort().values, nonzero.entries)
    assert weights.numpy() == pytest.approx(len(blocks) * nonzero.weights)
    assert len(blocks) > 3
    assert max(map(len, blocks)) < 1.3 * min(map(len, blocks))


def test_spectral_vectors_match_a_dense_svd(counts, planted):
    shard, _ = prepare(counts, held_out=0)
    weights, blocks = [1.0, 1.0, 2.0], []
    importance = torch.linspace(1, 2, len(shard.words))
    matrices = [Ppmi(data, shard) for data in shard.types]
    vectors = torch.randn(len(shard.words), 70, generator=torch.Generator().manual_seed(0))
    for stored, weight, sparse in zip(planted.values(), weights, matrices, strict=True):
        matrix = stored[np.ix_(shard.stored_ids, shard.stored_ids)]
        frequency = matrix.sum(1)
        with np.errstate(all="ignore"):
            pmi = np.log(matrix * matrix.sum() / np.outer(frequency, frequency))
            ppmi = np.where(matrix > 0, pmi, 0).clip(0)
            lengths = np.linalg.norm(ppmi, axis=1, keepdims=True)
            scaled = np.nan_to_num(ppmi / np.sqrt(lengths * lengths[frequency > 0].mean()))
            means = np.nan_to_num(ppmi @ vectors.numpy() / ppmi.sum(1, keepdims=True))
        blocks.append(weight * scaled * importance.numpy()[:, None])
        add_partner_means(pulled := vectors.clone(), [(sparse, importance)], shard)
        assert ((pulled - vectors) / importance[:, None]).numpy() == pytest.approx(means, abs=2e-3)
    left, values, _ = np.linalg.svd(np.hstack(blocks))
    expected = left[:, :6] * values[:6]
    ours = spectral_vectors(shard, matrices, weights, importance, rank=6).numpy()
    assert ours @ ours.T == pytest.approx(expected @ expected.T, abs=2e-2)
