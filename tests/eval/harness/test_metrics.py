import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from vico_eval.harness import metrics
from vico_eval.harness.intervals import halves, margin, on_halves


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=30))
def test_metrics_agree_with_the_libraries(pairs):
    first, second = np.array(pairs).T
    table = metrics.contingency(first, second)
    assert metrics.v_measure(table) == pytest.approx(
        reference.v_measure_score(first, second), abs=1e-9
    )
    assert metrics.adjusted_rand(table) == pytest.approx(
        reference.adjusted_rand_score(first, second), abs=1e-9
    )
    truth = first > 1
    if 0 < truth.sum() < len(truth) and np.ptp(second):
        assert metrics.mean_f1(truth, second > 1) == pytest.approx(
            reference.f1_score(truth, second > 1, average="macro")
        )
        assert metrics.area_under_roc(truth, second) == pytest.approx(
            reference.roc_auc_score(truth, second)
        )
        assert metrics.spearman(first, second) == pytest.approx(stats.spearmanr(first, second)[0])


def test_the_interval_of_a_mean_is_the_paired_t_interval():
    differences = np.random.default_rng(0).normal(0.3, 1, 400)
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    found = margin(np.array([differences.mean()]), on_halves(np.mean, differences), 400)
    assert found == pytest.approx((high - low) / 2, rel=0.1)


def test_intervals_cover_the_truth_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(1000, 40))
    on_each_half = samples[:, list(halves(40, 200))].mean(axis=2)
    margins = [margin(np.zeros(1), by_half, 40) for by_half in on_each_half]
    assert np.mean(np.abs(samples.mean(axis=1)) < margins) == pytest.approx(0.95, abs=0.02)


def test_spread_between_seeds_counts():
    by_seed = np.array([0.1, 0.2, 0.6])
    low, high = stats.ttest_1samp(by_seed, 0).confidence_interval()
    assert margin(by_seed, np.zeros(200), 1000) == pytest.approx((high - low) / 2)


def test_a_few_items_get_no_interval():
    assert margin(np.ones(1), on_halves(np.mean, np.arange(9)), 9) is None
