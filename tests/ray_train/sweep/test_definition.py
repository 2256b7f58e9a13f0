from dataclasses import fields, replace
from pathlib import Path

import pytest

from ray_train.data.prepared import Prepared
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from ray_train.sweep.definition import DATA_SETTINGS, Range, read_definition
from vico import VicoError

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def read(tmp_path):
    def read(text, first='counts = "c"\n'):
        (tmp_path / "sweep.toml").write_bytes((first + text).encode())
        return read_definition(str(tmp_path / "sweep.toml"))

    return read


def test_a_grid_is_every_combination_and_several_grids_add_up(read):
    definition = read("[[grid]]\ndim = [5, 6]\nsteps = [1, 2]\n[[grid]]\ntransform = 'select'")
    assert list(definition.corners()) == [
        *({"dim": dim, "steps": steps} for dim in (5, 6) for steps in (1, 2)),
        {"transform": "select"},
    ]
    assert definition.trials == 5


@pytest.mark.parametrize("key", ["type_weight.b", "'type_weight.b'"])
def test_settings_take_the_forms_that_toml_suggests(read, key):
    definition = read(
        "[train]\ntypes = ['a', 'b']\ntype_dim = 8\ntype_weight = {a = 2}\nlearning_rate = 1\n"
        f"[grid]\n{key} = [0.5]"
    )
    assert definition.settings_at(next(definition.corners())) == TrainSettings(
        types=("a", "b"), type_dim=8, type_weight={"a": 2, "b": 0.5}, learning_rate=1.0
    )


def test_one_types_width_stays_while_the_others_are_swept(read):
    definition = read("[train]\ntype_dim.a = 5\n[grid]\ntype_dim = [10]")
    assert definition.settings_at(next(definition.corners())).resolved("ab").widths() == [5, 10]


def test_warm_starts_are_not_compared_on_their_own_hidden_pairs(read):
    assert not read("[grid]\nwarm_start = ['a', 'b']").has_one_vocabulary


def test_a_range_is_whole_only_where_the_setting_is(read):
    text = "trials = 3\n[random]\ndim = {min=1, max=9}\nlearning_rate = {min=1, max=9}"
    (space,) = read(text).spaces
    assert space == {"dim": Range(1, 9), "learning_rate": Range(1.0, 9.0)}
    assert [type(axis.min) for axis in space.values()] == [int, float]


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read("[grid]\r\ndim = [5]\r\n", '\ufeffcounts = "c"\r\n') == read("[grid]\ndim = [5]")


@pytest.mark.parametrize(
    "text, message",
    [
        ("[grid]\ndimm = [5]", "no 'dimm' under .grid.. Did you mean dim"),
        ("[grid]\nlearning-rate = [5]", "Did you mean learning_rate"),
        ("[gird]\ndim = [5]", "Did you mean grid"),
        ("seed = 3\n[grid]\ndim = [5]", "Did you mean seeds"),
        ("dim = 3\n[grid]\nsteps = [5]", "dim belongs under"),
        ("[grid]\ndim = [5]\nseeds = 3", "seeds belongs at the top"),
        ("[grid]\nworkers = [1, 2]", "as --workers"),
        ("[train]\nstep = 1\n[grid]\ndim = [5]", "Did you mean steps"),
        ("[train]\ndim = 1\n[grid]\ndim = [5]", "dim is under both"),
        ("[grid]\ndim = []", "no values"),
        ("[grid]\ndim = [5, '6']", "dim cannot be '6'"),
        ("[grid]\ndim = [5, 6.5]", "dim cannot be 6.5"),
        ("[grid]\ndim = [5, true]", "dim cannot be True"),
        ("[grid]\ndim = [5, 0]", "at least 1"),
        ("[grid]\ntransform = ['linar']", "one of linear, select"),
        ("[grid]\ndim = {min = 1, max = 2}", "needs a list"),
        ("[grid]\ndim = [5", "sweep.toml: .*array"),
        ("", "exactly one of"),
        ("[optuna]\ndim = [5]", "trials = 20"),
        ("seeds = 0\n[grid]\ndim = [5]", "seeds"),
        ("tasks = ['clusterin']\n[grid]\ndim = [5]", "Did you mean clustering"),
        ("trials = 2\n[random]\ndim = {min = 1, maks = 2}", "no 'maks'"),
        ("trials = 2\n[random]\ndim = {min = 3, max = 2}", "min below max"),
        ("trials = 2\n[random]\nheld_out = {min = 0, max = 0.2, log = true}", "above zero"),
        (f"[grid]\ndim = {list(range(1, 201))}\nsteps = {list(range(1, 201))}", "40,000 points"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(VicoError, match=message):
        read(text)


def test_the_examples_are_valid():
    sizes = {path.stem: read_definition(str(path)).trials for path in EXAMPLES.glob("*.toml")}
    assert sizes == {"quick": 4, "table4": 4, "ablation": 9, "optuna": 40}


def test_data_settings_are_those_that_change_what_is_loaded(counts):
    plan = make_plan(counts, TrainSettings())
    changing = set()
    for declared in fields(TrainSettings):
        settings = replace(plan.settings)
        object.__setattr__(settings, declared.name, "changed")
        if Prepared.key_of(replace(plan, settings=settings)) != Prepared.key_of(plan):
            changing.add(declared.name)
    assert changing == set(DATA_SETTINGS)
