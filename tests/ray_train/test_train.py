import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vico
from ray_train.cluster.capacity import Layout
from ray_train.fitting import checkpoints, memory
from ray_train.fitting.large_steps import LargeSteps
from ray_train.fitting.small_steps import SmallSteps
from ray_train.plan import make_plan
from ray_train.settings import Resources, TrainSettings
from ray_train.train import InThisProcess, train, train_with
from vico import VicoError


def trained(counts, out, overwrite=False, **settings):
    plan = make_plan(counts, TrainSettings(**({"steps": 60} | settings)))
    train(plan, out, Resources(device="cpu"), overwrite=overwrite)
    return vico.load(out)


def log_count_error(model, counts, type_name):
    stored = vico.load_counts(counts)
    matrix = stored.matrix(type_name).tocoo()
    first, second = ([stored.words[i] for i in ids] for ids in (matrix.row, matrix.col))
    return np.mean((model.predict(type_name, first, second) - np.log(matrix.data)) ** 2)


@pytest.fixture
def checkpoint_always(monkeypatch):
    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", lambda *_: True)


@pytest.fixture
def interrupt(monkeypatch, checkpoint_always):
    def run(counts, out, **settings):
        recipe = SmallSteps if settings.get("recipe") == "paper" else LargeSteps
        step = recipe.__call__

        def step_until_45(self, index, losses):
            if index == 45:
                raise KeyboardInterrupt
            step(self, index, losses)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(recipe, "__call__", step_until_45)
            trained(counts, out, **settings)

    return run


@pytest.mark.parametrize(
    ("settings", "dim"),
    [
        ({"steps": 150}, 100),
        ({"steps": 150, "transform": "select"}, 150),
        ({"steps": 150, "transform": "select", "dim": 40}, 40),
        ({"steps": 150, "types": ("context",), "type_dim": {"context": 20}, "dim": 30}, 30),
        ({"steps": 300, "recipe": "paper"}, 100),
    ],
)
def test_recovers_planted_groups_and_counts(counts, tmp_path, group_precision, settings, dim):
    model = trained(counts, tmp_path, held_out=0, **settings)
    assert model.vectors.shape == (len(model.words), dim)
    assert model.words == sorted(model.words)
    assert group_precision(model.words, model.vectors) > 0.95
    assert log_count_error(model, counts, "context") < 0.15
    if "g0w01" in model:  # context lacks it, and the other types have it
        assert model.predict("context", ["g0w02"], ["g0w01"]) < 0.5


def test_vectors_depend_on_the_seed_and_not_on_the_order_of_pairs(
    tmp_path, counts, planted, write_counts
):
    shuffled = write_counts(tmp_path / "shuffled", planted, seed=1)
    first = trained(counts, tmp_path / "first").vectors
    assert np.array_equal(first, trained(shuffled, tmp_path / "again").vectors)
    assert not np.allclose(first, trained(counts, tmp_path / "other", seed=1).vectors)


def test_three_words_still_give_full_length_vectors(tmp_path, write_counts):
    matrix = np.array([[4, 3, 0], [3, 3, 0], [0, 0, 1]])
    counts = write_counts(tmp_path / "counts", {"context": matrix}, ["a", "b", "c"])
    model = trained(counts, tmp_path / "model", steps=200)
    assert model.vectors.shape == (3, 100)
    assert log_count_error(model, counts, "context") < 0.01


def test_the_longest_vectors_for_two_words_need_no_large_eigenproblem(
    tmp_path, write_counts, monkeypatch
):
    eigh, sizes = torch.linalg.eigh, []
    monkeypatch.setattr(torch.linalg, "eigh", lambda m: sizes.append(len(m)) or eigh(m))
    counts = write_counts(tmp_path / "counts", {"context": np.array([[3, 1], [1, 5]])}, ["a", "b"])
    model = trained(counts, tmp_path / "model", dim=4096, steps=170)
    assert model.vectors.shape == (2, 4096)
    assert log_count_error(model, counts, "context") < 0.01
    assert max(sizes) < 100


def test_a_plural_is_pulled_also_if_the_vectors_arrive_read_only_as_from_ray(tmp_path):
    def read_only(*arguments):
        fitted = InThisProcess(Layout(1, 1, 1, 0))(*arguments)
        fitted.arrays.vectors.flags.writeable = False
        return fitted

    images = [["lamp", "desk"]] * 9 + [["lamps", "sea"], ["boat", "sea"]]
    plan = make_plan((counts := vico.count(images, no_wordnet=True)).manifest, TrainSettings())
    train_with(read_only, plan, tmp_path, overwrite=False)
    assert "lamps" in counts.words
    assert vico.load(tmp_path).similarity("lamps", "lamp") > 0.9


def test_losses_are_stored_and_readable_by_tensorboard(counts, tmp_path):
    losses = trained(counts, tmp_path).manifest.statistics["losses"]
    errors = losses["types"]["context"]["error"]
    assert losses["steps"] == [10, 20, 30, 40, 50, 60]
    assert errors[-1] < errors[0] / 4
    events = (
        EventAccumulator(str(next(tmp_path.glob("*/tensorboard"))))
        .Reload()
        .Scalars("error/context")
    )
    assert [event.value for event in events] == pytest.approx(errors)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_resumed_run_equals_an_unbroken_one(counts, tmp_path, interrupt, caplog, recipe):
    caplog.set_level("INFO", "vico")
    interrupt(counts, tmp_path / "broken", recipe=recipe)
    assert not (tmp_path / "broken/manifest.json").exists()
    resumed = trained(counts, tmp_path / "broken", recipe=recipe)
    assert "Resuming from the checkpoint at step 40" in caplog.text
    unbroken = trained(counts, tmp_path / "unbroken", recipe=recipe)
    assert np.array_equal(resumed.vectors, unbroken.vectors)
    assert resumed.manifest.statistics == unbroken.manifest.statistics
    assert not (tmp_path / "broken/checkpoints").exists()


@pytest.mark.parametrize("pattern", ["*.safetensors", "state.json"])
def test_a_damaged_checkpoint_is_named(counts, tmp_path, interrupt, pattern):
    interrupt(counts, tmp_path)
    (file,) = tmp_path.glob(f"checkpoints/*/{pattern}")
    file.write_bytes(file.read_bytes()[:20])
    with pytest.raises(VicoError, match=r"checkpoint in .* is damaged"):
        trained(counts, tmp_path)


@pytest.mark.parametrize("changed", ["settings", "counts"])
def test_a_changed_run_does_not_resume(tmp_path, planted, write_counts, interrupt, caplog, changed):
    caplog.set_level("INFO", "vico")
    counts = write_counts(tmp_path / "counts", planted)
    interrupt(counts, tmp_path / "model")
    if changed == "counts":
        write_counts(counts, {name: 2 * m for name, m in planted.items()}, overwrite=True)
    trained(counts, tmp_path / "model", seed=int(changed == "settings"))
    assert "Not resuming" in caplog.text
    assert "Resuming from" not in caplog.text


def test_ctrl_c_and_then_the_same_command_resumes(counts, tmp_path, monkeypatch, caplog):
    arguments = ["train", counts, "--out", tmp_path, "--steps", "30000", "--device", "cpu"]
    command = [sys.executable, "-m", "vico_cli", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob("checkpoints/*/state.*")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130

    caplog.set_level("INFO", "vico")
    taken = []
    monkeypatch.setattr(LargeSteps, "__call__", lambda _, step, __: taken.append(step))
    assert len(vico.train(counts, tmp_path, steps=30000, device="cpu")) > 100
    assert f"Resuming from the checkpoint at step {taken[0]} " in caplog.text
    assert taken == list(range(taken[0], 30000))


def test_a_non_finite_loss_keeps_the_checkpoint_and_writes_no_model(
    counts, tmp_path, monkeypatch, checkpoint_always
):
    from safetensors.torch import load_file

    step = LargeSteps.__call__

    def poisoned(self, index, losses):
        step(self, index, losses)
        if index == 29:
            self.model.vectors.data[0, 0] = float("nan")

    monkeypatch.setattr(LargeSteps, "__call__", poisoned)
    with pytest.raises(VicoError, match="finite by step 30"):
        trained(counts, tmp_path)
    (checkpoint,) = tmp_path.glob("checkpoints/*/*.safetensors")
    state = load_file(checkpoint)
    assert state["records"] == 2
    assert state["vectors"].isfinite().all()
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoints"]


@pytest.mark.parametrize("rate", [20, 1e12])
def test_a_diverging_run_leaves_the_earlier_model_whole(counts, tmp_path, rate):
    trained(counts, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("data-*/**/*.*")}
    with pytest.raises(VicoError, match="--learning-rate"):
        trained(counts, tmp_path, overwrite=True, learning_rate=rate)
    assert {path: path.read_bytes() for path in tmp_path.glob("data-*/**/*.*")} == before


def test_words_that_never_meet_are_refused(tmp_path, write_counts):
    counts = write_counts(tmp_path / "counts", {"context": np.diag([3, 2])}, ["a", "b"])
    with pytest.raises(VicoError, match="No two different words meet"):
        trained(counts, tmp_path / "model")


def test_counts_past_the_memory_are_refused_unless_pruned(counts, tmp_path, monkeypatch):
    monkeypatch.setattr("vico._runtime.memory.total_bytes", lambda: memory.PROCESS_BYTES + 8e5)
    for not_enough in {}, {"max_words": 115}:
        with pytest.raises(VicoError, match=r"words on .* entries needs .* --max-words"):
            trained(counts, tmp_path, **not_enough)
    assert len(trained(counts, tmp_path, max_words=30)) == 30


def test_guessed_senses_do_not_outweigh_the_images(
    tmp_path, planted, write_counts, group_precision
):
    wrong = np.random.default_rng(0).permutation(120)
    matrices = planted | {"object_hypernym": planted["object_hypernym"][np.ix_(wrong, wrong)]}
    counts = write_counts(tmp_path / "counts", matrices, source="annotations")
    model = trained(counts, tmp_path / "model")
    assert "object_hypernym=0.05" in model.manifest.settings["type_weight"]
    assert group_precision(model.words, model.vectors) > 0.95
    asked = make_plan(counts, TrainSettings(type_weight={"object_hypernym": 1}))
    assert asked.settings.weights() == [1, 1, 1]


def test_held_out_pairs_survive_new_words_and_never_flatter_a_warm_start(
    tmp_path, counts, planted, write_counts
):
    def hidden(model):
        pairs = model.type_arrays["context"].held_out
        return {frozenset((model.words[a], model.words[b])) for a, b, count in pairs if count}

    words = ["a new first word", *vico.load_counts(counts).words]
    padded = {name: np.pad(matrix, (1, 0), constant_values=1) for name, matrix in planted.items()}
    grown = write_counts(tmp_path / "grown", padded, words)
    earlier = hidden(trained(counts, tmp_path / "earlier", held_out=0.05))
    cold = hidden(trained(grown, tmp_path / "cold", held_out=0.2))
    assert len(earlier) > 30
    assert earlier < cold
    warm = hidden(
        trained(grown, tmp_path / "warm", held_out=0.2, warm_start=str(tmp_path / "earlier"))
    )
    assert warm == earlier | {pair for pair in cold if words[0] in pair}


def test_a_warm_start_matches_by_word_and_places_new_words(counts, tmp_path, group_precision):
    earlier = trained(counts, tmp_path / "earlier", steps=150)
    still = {"warm_start": str(tmp_path / "earlier"), "steps": 1, "learning_rate": 0, "seed": 5}
    warm = trained(counts, tmp_path / "warm", **still)
    assert np.array_equal(warm[earlier.words], earlier.vectors)
    words = [w for w in earlier.words if earlier.type_arrays["context"].frequency[earlier.index[w]]]
    assert warm.predict("context", words, words) == pytest.approx(
        earlier.predict("context", words, words)
    )
    fewer = trained(counts, tmp_path / "fewer", max_words=90)
    warm = trained(counts, tmp_path / "more", **still | {"warm_start": str(tmp_path / "fewer")})
    assert warm.manifest.statistics["warm_start"]["new_words"] == len(warm) - len(fewer) > 20
    assert min(warm.similarity(word, fewer[word]) for word in fewer) > 0.9
    assert group_precision(warm.words, warm.vectors) > 0.95
    with pytest.raises(VicoError, match=r"same dim.* 100.* 20"):
        trained(counts, tmp_path / "narrow", dim=20, **still)


def test_a_warm_start_moves_a_word_whose_counts_grew_and_keeps_the_rest(
    tmp_path, counts, planted, write_counts, caplog
):
    caplog.set_level("INFO", "vico")
    early = {name: matrix.copy() for name, matrix in planted.items()}
    for matrix in early.values():  # g0w03 was seen once, in the wrong company
        matrix[3] = matrix[:, 3] = 0
        matrix[3, 101:104] = matrix[101:104, 3] = 1
    earlier = trained(write_counts(tmp_path / "early", early), tmp_path / "earlier")
    warm = trained(counts, tmp_path / "warm", warm_start=str(tmp_path / "earlier"))
    groups = [{word[:2] for word, _ in m.most_similar("g0w03", topn=5)} for m in (earlier, warm)]
    assert groups == [{"g5"}, {"g0"}]
    moved = warm.manifest.statistics["warm_start"]
    assert (moved["new_words"], moved["moved_words"]) == (0, 1)
    assert moved["median_cosine"] > 0.98
    assert "Warm start: 0 new words" in caplog.text


def test_a_finished_model_is_replaced_only_on_request(counts, tmp_path):
    first = trained(counts, tmp_path)
    with pytest.raises(VicoError, match="--overwrite"):
        trained(counts, tmp_path, seed=1)
    assert np.array_equal(vico.load(tmp_path).vectors, first.vectors)
    assert trained(counts, tmp_path, overwrite=True, dim=8).vectors.shape[1] == 8
    assert len(list(tmp_path.glob("data-*"))) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"types": ("colour",)}, "--types names the type 'colour'.*context"),
        ({"type_dim": "32"}, "type_dim cannot be '32'"),
        ({"dim": 2.5}, "dim cannot be 2.5"),
        ({"type_weight": 0}, "--type-weight must be"),
        ({"type_weight": {"contex": 2}}, "'contex'"),
        ({"type_dim": 2.5}, "Expected `int`"),
        ({"transform": "select", "dim": 10, "type_dim": 4}, "--dim is 10.* 12"),
        ({"min_count": 10**9}, "leave 0 words"),
        ({"dim": 0}, "--dim must be"),
        ({"dim": 10**11}, "--dim must be a number of at most"),
        ({"transform": "select", "dim": 2}, "--dim 2 cannot be split among 3"),
        ({"learning_rate": float("nan")}, "--learning-rate must be"),
        ({"recipe": "fast"}, "default, paper"),
    ],
)
def test_a_bad_setting_is_named(counts, tmp_path, settings, message):
    with pytest.raises(VicoError, match=message):
        trained(counts, tmp_path, **settings)
