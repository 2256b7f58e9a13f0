"""How well labels are suggested for held-out images, as a row of the results."""

import numpy as np

from vico.labels.held_out import TOPN, VICO, SuggestionScores
from vico_eval.harness.intervals import margin, on_halves
from vico_eval.registry import SUGGESTIONS
from vico_eval.results import Difference, MeanScore, ResultRow


def suggestion_row(model: str, scores: SuggestionScores) -> ResultRow:
    """Its baselines are references, but with paired intervals, as they met the same images."""
    references, images = scores.recall, scores.images
    recall = references.pop(VICO)
    gains = {name: scores.hits[VICO] - scores.hits[name] for name in references}
    return ResultRow(
        task=SUGGESTIONS,
        benchmark="held-out images",
        subset="",
        metric=f"Recall@{TOPN}",
        lower_is_better=False,
        headline=True,
        is_charted=False,
        covered=images,
        total=images,
        unit="images",
        references=references,
        scores={model: MeanScore(recall, None, [recall], images, None)},
        differences=[
            Difference(
                model,
                name,
                float(gain.mean()),
                margin(gain.mean(keepdims=True), on_halves(np.mean, gain), images),
            )
            for name, gain in gains.items()
        ],
    )
