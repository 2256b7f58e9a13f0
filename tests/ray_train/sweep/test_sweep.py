"""Whole sweeps, with a plain loop standing in for Tune."""

import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import vico
from ray_train import train as training
from ray_train.cluster.capacity import Layout
from ray_train.settings import Resources
from ray_train.sweep import run
from ray_train.sweep.definition import read_definition
from ray_train.sweep.records import HALVES, ScoredModel
from ray_train.sweep.scoring.suite import hidden_pairs, load_suite
from ray_train.sweep.search import Search
from ray_train.sweep.settings import SweepSettings
from ray_train.sweep.trial import TrialRunner
from vico import VicoError
from vico_cli.__main__ import app
from vico_eval.harness.cells import in_this_process
from vico_eval.settings import BenchmarkSettings
from vico_eval.words.categories import read_labels
from vico_eval.words.clustering import Clustering

SHORT = "[train]\nsteps = 30\nheld_out = 0.2\n"


@pytest.fixture
def trained():
    return []


@pytest.fixture
def write(counts, tmp_path):
    def write(text):
        (tmp_path / "sweep.toml").write_text(f'counts = "{counts}"\n{text}')
        return str(tmp_path / "sweep.toml")

    return write


@pytest.fixture
def sweep(write, trained, tmp_path, monkeypatch):
    import torch

    fitter, threads = training.InThisProcess(Layout(1, 1, 1, 0)), torch.get_num_threads()

    def train(plan, uri):
        trained.append(plan.settings)
        return training.train_with(fitter, plan, uri, overwrite=True)

    def loop(job, search, *_):
        while trial := search.next():
            trial.resources = {"threads": 1, "device": "cpu"}
            trial.save(job.out)
            TrialRunner(job, train, in_this_process).run(trial, lambda _: None)
            trial.save(job.out)

    def sweep(text, overwrite=False, **benchmarks):
        given = SweepSettings(), Resources(), BenchmarkSettings(**benchmarks)
        return run.sweep(write(text), str(tmp_path / "out"), *given, overwrite=overwrite)

    monkeypatch.setattr(run, "_run", loop)
    yield sweep
    torch.set_num_threads(threads)


@pytest.fixture
def labels(counts, tmp_path):
    rows = (f"{word},{word[:2]}\n" for word in vico.load_counts(counts).words)
    (tmp_path / "labels.csv").write_text("word,category\n" + "".join(rows))
    return str(tmp_path / "labels.csv")


def test_the_better_setting_wins_and_its_command_makes_it_again(sweep, labels, tmp_path):
    winner, loser = sweep(f"seeds = 2\n{SHORT}[grid]\ndim = [1, 12]", labels=labels)
    assert (winner.swept, winner.rank, loser.rank) == ({"dim": 12}, 1, 2)
    assert loser.behind == pytest.approx(winner.validation - loser.validation)
    assert 0 < loser.margin < loser.behind
    assert {score.split for score in winner.scores} == {"validation", "test"}
    assert all(len(score.by_seed) == 2 for score in winner.scores)
    stored = json.loads((tmp_path / "out/leaderboard.json").read_text())
    assert [record["settings"]["dim"] for record in stored] == [12, 1]

    again = [str(tmp_path / "again") if w == "MODEL" else w for w in shlex.split(winner.command)]
    assert CliRunner().invoke(app, again[1:]).exit_code == 0
    best = vico.load(tmp_path / "out/best")
    assert np.array_equal(vico.load(tmp_path / "again").vectors, best.vectors)


def test_test_scores_play_no_part_in_the_choice(sweep, labels, tmp_path):
    text = f"{SHORT}[grid]\ndim = [12]"
    (before,) = sweep(text, labels=labels)
    halves = load_suite(
        read_definition(str(tmp_path / "sweep.toml")), BenchmarkSettings(labels=labels)
    )
    halves = [*halves.parts, *hidden_pairs(vico.load(before.models[0]))]
    for chosen, reported in zip(halves[::2], halves[1::2], strict=True):
        assert (chosen.split, reported.split) == ("validation", "test")
        assert not set(chosen.benchmark.items) & set(reported.benchmark.items)
    by_task = [
        [s.value for s in before.scores if (s.split, s.metric) == ("validation", metric)]
        for metric in ("V-measure", "ranking AUC")
    ]
    assert before.validation == pytest.approx(np.mean([np.mean(values) for values in by_task]))


def test_the_papers_words_are_in_no_validation_categories(write, write_counts, real_data, tmp_path):
    papers = {
        item.words[0] for item in read_labels(f"{real_data}/word-benchmarks/vico-categories.tsv")[0]
    }
    others = {item.words[0] for item in read_labels(f"{real_data}/word-benchmarks/ap.csv")[0]}
    words = sorted(papers | others)
    counts = write_counts(tmp_path / "counts", {"context": np.eye(len(words), dtype=int)}, words)
    definition = read_definition(write("[grid]\ndim = [2]"), str(counts))
    parts = load_suite(definition, BenchmarkSettings(data=str(real_data))).parts
    validation = {
        part.benchmark.name: part.benchmark for part in parts if part.split == "validation"
    }
    assert set(validation) == {"AP", "Battig", "MEN", "SemEval validation"}
    assert not (validation["AP"].words() | validation["Battig"].words()) & papers


def test_a_rerun_does_only_what_is_missing_and_another_sweep_must_ask(
    sweep, trained, labels, tmp_path
):
    first = sweep(f"{SHORT}[grid]\ndim = [4, 8]")
    assert sweep(f"{SHORT}[grid]\ndim = [4, 8]") == first
    before = (tmp_path / "out/leaderboard.json").read_bytes()
    with pytest.raises(VicoError, match="--overwrite"):
        sweep(f"{SHORT}[grid]\ndim = [4, 8, 12]")
    assert (tmp_path / "out/leaderboard.json").read_bytes() == before
    rescored = sweep(f"{SHORT}[grid]\ndim = [4, 8, 12]", overwrite=True, labels=labels)
    assert [settings.dim for settings in trained] == [4, 8, 12]
    assert all(any(score.task == "clustering" for score in one.scores) for one in rescored)


def test_a_failed_evaluation_costs_nothing_else_and_is_all_that_runs_again(
    sweep, trained, labels, monkeypatch
):
    score, scored = Clustering.score, []

    def broken(self, embedding, seed):
        return 1 / 0 if embedding.parts[0].shape[1] == 4 else score(self, embedding, seed)

    monkeypatch.setattr(Clustering, "score", broken)
    good, bad = sweep(f"{SHORT}[grid]\ndim = [4, 8]", labels=labels)
    assert (good.status, good.errors, bad.status, bad.rank) == ("finished", [], "failed", None)
    assert "clustering on labels failed: ZeroDivisionError" in bad.errors[0]
    assert {one.task for one in bad.scores} == {"held-out"}

    monkeypatch.setattr(Clustering, "score", lambda *given: scored.append(1) or score(*given))
    assert [one.rank for one in sweep(f"{SHORT}[grid]\ndim = [4, 8]", labels=labels)] == [1, 2]
    assert (len(trained), len(scored)) == (2, 2)


def test_a_sweep_in_which_every_trial_fails_is_an_error(sweep, tmp_path):
    with pytest.raises(VicoError, match=r"No trial finished.*finite"):
        sweep(f"{SHORT}[grid]\nlearning_rate = [1e12]")
    assert not (tmp_path / "out/best").exists()


def test_a_failed_sweep_leaves_the_earlier_one_whole(sweep, tmp_path):
    sweep(f"{SHORT}[grid]\ndim = [4]")
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*.*")}
    with pytest.raises(VicoError, match="No trial finished"):
        sweep(f"{SHORT}[grid]\nlearning_rate = [1e12]", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*.*")} == before


def test_a_file_of_the_users_is_not_replaced(sweep, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sweep.json").write_text("mine")
    with pytest.raises(VicoError, match=r"already holds a sweep\.json"):
        sweep(f"{SHORT}[grid]\ndim = [4]")


def test_asha_is_refused_where_trials_share_no_items(sweep):
    with pytest.raises(VicoError, match="asha has nothing to compare"):
        sweep("asha = true\n[grid]\nmin_count = [1, 20]")


def test_a_type_that_the_counts_lack_is_refused_before_anything_starts(sweep, tmp_path):
    with pytest.raises(VicoError, match="With types=contxt"):
        sweep("[grid]\ntypes = ['context', 'contxt']")
    assert not (tmp_path / "out").exists()


def test_dropping_words_does_not_pay(sweep, labels):
    whole, cut = sweep(f"{SHORT}[grid]\nmax_words = [40, 120]", labels=labels)
    assert whole.swept == {"max_words": 120}
    assert whole.scores[0].total == cut.scores[0].total == 60
    assert cut.scores[0].covered < 30


def test_trials_that_hid_different_pairs_are_compared_on_those_they_share(sweep):
    first, second = sweep("[train]\nsteps = 30\n[grid]\nheld_out = [0.1, 0.3]")
    assert [one.covered for one in first.scores] == [one.covered for one in second.scores] != []


def test_without_any_pairs_to_spare_the_loss_decides_and_the_report_says_so(sweep, tmp_path):
    winner, _ = sweep("[train]\nheld_out = 0\n[grid]\nsteps = [2, 40]")
    assert winner.swept == {"steps": 40}
    assert "ranked by training loss" in (tmp_path / "out/report.html").read_text("utf-8")


def test_text_vectors_are_reported_but_do_not_decide(sweep, labels, counts, tmp_path):
    words, random = vico.load_counts(counts).words, np.random.default_rng(0)
    (tmp_path / "text.txt").write_text("".join(f"{w} {random.normal()} 1\n" for w in words))
    (alone,) = sweep(f"{SHORT}[grid]\ndim = [8]", labels=labels)
    (joined,) = sweep(
        f"{SHORT}[grid]\ndim = [8]", True, labels=labels, with_text=f"{tmp_path}/text.txt"
    )
    assert joined.validation == alone.validation
    assert len([score for score in joined.scores if score.joined]) == 2
    assert "text alone" in (tmp_path / "out/report.html").read_text("utf-8")


def searched(definition, known=None, trials=1000):
    """Finish trials whose score peaks at a learning rate of 0.3."""
    search = Search(definition, "", known or {})
    for trial, _ in zip(iter(search.next, None), range(trials), strict=False):
        row = [-abs(trial.point.get("learning_rate", 0) - 0.3)] * (1 + HALVES)
        trial.models = [ScoredModel(deciding={"task": [row]})]
        trial.status = "finished"
    return search.trials


def test_optuna_closes_in_on_the_best_and_resumes_as_if_undisturbed(write):
    space = "learning_rate = {min = 0, max = 1}\ntypes = [['context'], ['object_attribute']]"
    guided, random = (
        searched(read_definition(write(f"trials = 30\n[{name}]\n{space}")))
        for name in ("optuna", "random")
    )
    late = [
        np.median([t.validation_score for t in list(one.values())[15:]]) for one in (guided, random)
    ]
    assert late[0] > late[1] / 2
    definition = read_definition(write(f"trials = 30\n[optuna]\n{space}"))
    assert list(searched(definition, searched(definition, trials=12))) == list(guided)


@pytest.mark.parametrize("name", ["random", "optuna"])
def test_a_small_space_is_tried_once(write, name):
    trials = searched(read_definition(write(f"trials = 9\n[{name}]\ndim = [4, 5, 6]")))
    assert sorted(trial.point["dim"] for trial in trials.values()) == [4, 5, 6]
