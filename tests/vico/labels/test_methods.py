"""The fast paths against plain versions, on counts made in memory."""

import numpy as np
import pytest

from tests.label_sets import counts_of, images_of, scenes
from vico.labels import counts as counts_module
from vico.labels import ease as ease_module
from vico.labels import held_out, ranking, spelling
from vico.labels.audit import audit
from vico.labels.company import PartnerProfiles
from vico.labels.duplicates import duplicates
from vico.labels.ease import Ease
from vico.labels.suggestions import Suggester


@pytest.fixture(params=[1024, 7], ids=["all in the head", "with a tail"])
def head(request, monkeypatch):
    monkeypatch.setattr(counts_module, "MAX_HEAD", request.param)
    monkeypatch.setattr(ranking, "MIN_SHARE", 0)


def plain_expectation(rows, penalties, given, target, head, usual):
    """Ridge regression on the images themselves. The last column is all ones."""
    inputs = [label for label in range(head) if label != target] + [-1]
    weights = np.zeros(rows.shape[1])
    if target < head:
        gram = rows[:, inputs].T @ rows[:, inputs] + np.diag(penalties[inputs])
        weights[inputs] = np.linalg.solve(gram, rows[:, inputs].T @ rows[:, target])
    for label in given:
        if max(label, target) >= head and label != target:
            uses = rows[:, label].sum()
            share = rows[:, label] @ rows[:, target] / (1.02 * uses + penalties[-1])
            weights[label] = share * (1.5 / usual if label < head else 0.5)
    return weights[[*given, -1]].sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_counted", [True, False])
def test_leaving_an_image_out_equals_fitting_without_it(head, seed, is_counted):
    lists = list(scenes(60, seed))
    counts = counts_of(lists)
    ease = Ease(counts)
    rows = np.array([[label in given for label in counts.labels] + [1] for given in lists], float)
    penalties = np.append(ease.penalty + 0.02 * counts.as_object, ease.penalty)
    given = counts.ids(lists[0])
    targets = np.append(given, np.setdiff1d(range(counts.objects), given))

    together = counts.together(targets[None, :, None], given[None, None])
    together[:, : len(given)] -= is_counted
    fast = ease.left_out(given[None], np.full((1, len(given)), is_counted), targets[None], together)

    rest = rows[int(is_counted) :]
    plain = [
        plain_expectation(rest, penalties, given, target, counts.head, counts.usual)
        for target in targets
    ]
    np.testing.assert_allclose(fast[0], plain, atol=1e-4)
    if not is_counted:
        best, scores = ease.ranker().top(given[None], 4)
        expected = dict(zip(targets[len(given) :], plain[len(given) :], strict=True))
        np.testing.assert_allclose(scores[0], sorted(expected.values())[:-5:-1], atol=1e-4)
        np.testing.assert_allclose(scores[0], [expected[label] for label in best[0]], atol=1e-4)


def test_a_file_gets_the_suggestions_of_each_of_its_images(head):
    lists = list(scenes(40))
    suggester = Suggester(Ease(counts_of(lists)))
    table = suggester.for_images(images_of(lists), 3).to_pylist()
    one_by_one = [
        {"image": str(image), **found._asdict(), "score": pytest.approx(found.score, abs=1e-5)}
        for image, labels in enumerate(lists)
        for found in suggester.for_labels(np.sort(suggester.counts.ids(labels)), 3)
    ]
    assert table == one_by_one
    assert not any(row["label"] in lists[int(row["image"])] for row in table)


@pytest.mark.parametrize("given", [["pan"], ["stove", "wall", "kettle"]])
def test_the_table_for_a_page_gives_the_same_scores(head, given):
    suggester = Suggester(Ease(counts_of(scenes(300))))
    table = suggester.table(given, partners=100)
    blend = max(0, 1 - (len(given) + 1) / table["usual"]) ** 2
    for label, score, _ in suggester.for_labels(suggester.counts.ids(given), 4):
        parts = [row[1:] for one in given for row in table["rows"][one] if row[0] == label]
        added = sum(weight + blend * share / len(given) for weight, share in parts)
        assert (1 - blend) * table["base"].get(label, 0) + added == pytest.approx(score, abs=1e-5)


def test_noise_gets_a_larger_penalty_than_structure():
    random = np.random.default_rng(0)
    noise = [map(str, random.choice(60, 6)) for _ in range(900)]
    assert Ease(counts_of(map(list, noise))).penalty > 5 * Ease(counts_of(scenes(900))).penalty


def test_counts_that_no_images_could_give_still_suggest(monkeypatch):
    monkeypatch.setattr(ease_module, "PENALTIES", (2,))
    counts = counts_of(scenes(300))
    counts.head_context[0, 1] = counts.head_context[1, 0] = 2000
    assert Ease(counts).penalty > 2
    assert np.isfinite(Ease(counts).precision).all()


@pytest.mark.parametrize("since_counted", [[], ["kettle"]], ids=["as counted", "edited"])
def test_an_image_does_not_vouch_for_itself(head, since_counted):
    lists = [["bed", "pillow", "lamp", "rug", "dog"], *scenes(600)]
    ease = Ease(counts_of(lists))
    findings = audit(ease, images_of([lists[0] + since_counted, *lists[1:]])).to_pylist()
    dog = next(row for row in findings if (row["image"], row["label"]) == ("0", "dog"))
    assert dog["kind"] == "misfit"
    assert dog["reason"].startswith("may not fit: it is on 0 of the ")
    assert dog in [row for row in findings if row["kind"] == "misfit"][: 1 + len(since_counted)]


def test_held_out_images_teach_nothing():
    """Each has a pair of labels of its own, which only a leak could complete."""
    random = np.random.default_rng(0)
    singles = [[str(label)] for label in range(200) for _ in range(5)]
    pairs = [list(map(str, pair)) for pair in random.permutation(200).reshape(-1, 2)]
    counts = counts_of(singles + pairs)
    scores = held_out.score_suggestions(counts, images_of(pairs).objects_in(counts)[0])
    assert scores.images == 100
    assert max(scores.recall.values()) < 0.1


def test_plain_counts_and_popularity_are_what_they_say(head):
    counts = counts_of(scenes(90))
    context, given = counts.context.toarray(), counts.ids(["stove", "kettle"])
    plain = {
        "plain counts": (context[given] / counts.as_object[given, None]).sum(axis=0),
        "most popular": counts.as_object,
    }
    for method, ranker in held_out.baselines(counts).items():
        expected = np.sort(np.delete(plain[method], given))[:-4:-1]
        np.testing.assert_allclose(ranker.top(given[None], 3)[1][0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "sign"),
    [
        ("door frame", "doorframes", "same"),
        ("shelf", "shelves", "same"),
        ("box", "boxes", "same"),
        ("t-shirt", "t shirts", "same"),
        ("table tennis", "tennis table", "same"),
        ("painting", "painiting", "slip"),
        ("black", "balck", "slip"),
        ("horse", "house", None),
        ("size 8", "size 9", None),
        ("1.5", "15", None),
        ("-5", "5", None),
        ("bus", "bu", None),
        ("c++", "c", None),
    ],
)
def test_spellings(first, second, sign):
    assert bool(spelling.same_words([first, second])) == (sign == "same")
    if sign != "same":
        assert bool(spelling.slips([first, second])) == (sign == "slip")


def test_meaning_finds_a_rare_synonym_and_no_companion():
    lists = [*scenes(300), *[["stove", "wall", "sink", "skillet"]] * 2]
    counts, meanings = counts_of(lists), {"skillet": "pan", "faucet": "sink"}

    def text_vectors(labels):
        return np.float32([[meanings.get(a, a) == b for b in labels] for a in labels])

    assert ("skillet", "pan") not in [pair[:2] for pair in duplicates(counts, 100)]
    found = [pair[:2] for pair in duplicates(counts, 100, text_vectors)]
    assert found[0] == ("skillet", "pan")
    assert ("faucet", "sink") not in found


@pytest.mark.parametrize("lists", [[["a"]], [["a"], ["b"]], [["a", "b"]] * 6])
def test_the_smallest_label_sets(lists):
    counts = counts_of(lists)
    suggester = Suggester(Ease(counts))
    assert len(suggester.for_labels(counts.ids(["a"]), 5)) == counts.objects - 1
    assert len(audit(Ease(counts), images_of(lists))) == sum(map(len, lists))
    assert duplicates(counts, 5) == []


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_that_drops_pairs_early_is_never_too_low(seed):
    counts = counts_of(list(scenes(80, seed)))
    company = PartnerProfiles(counts, most_searched=100)
    pairs = np.tril_indices(counts.objects, -1)
    assert (company.most_expected(*pairs) >= company.evidence(*pairs).expected * 0.999).all()
