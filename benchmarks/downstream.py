"""The table of docs/downstream.md, from the results of `vico eval ViCo=MODEL --with-text GLOVE`.

python -m benchmarks.downstream out/downstream
"""

import argparse
import json
from pathlib import Path

VECTORS = "random(100)", "GloVe", "ViCo", "GloVe+ViCo"
ROWS = {  # by task, subset and metric
    ("discriminative-attributes", "", "mean F1"): "Discriminative attributes, F1",
    ("retrieval", "caption to image", "Recall@1"): "Retrieval of images, Recall@1",
    ("retrieval", "image to caption", "Recall@1"): "Retrieval of captions, Recall@1",
    ("vqa", "overall", "accuracy"): "Question answering, accuracy",
    ("referring", "test", "accuracy"): "Referring, accuracy",
    ("captioning", "", "CIDEr"): "Captioning, CIDEr",
}
GAINS = ("GloVe", "random(100)"), ("GloVe+ViCo", "GloVe")


def gain(row: dict, name: str, baseline: str) -> str:
    for one in row["differences"]:
        if {one["vectors"], one["baseline"]} == {name, baseline}:
            value = row["scores"][name]["value"] - row["scores"][baseline]["value"]
            return f"{value:+.3f} ±{one['margin']:.3f}"
    return "not run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="+")
    found = {
        (row["task"], row["subset"], row["metric"]): row
        for folder in parser.parse_args().out
        for row in json.loads((folder / "results.json").read_text())["rows"]
        if row["benchmark"] != "SemEval validation"
    }
    print("| Task |", " | ".join([*VECTORS, "GloVe over random", "Both over GloVe"]), "|")
    print("|---|" + "--:|" * 6)
    for key, title in ROWS.items():
        if row := found.get(key):
            values = {name: f"{score['value']:.3f}" for name, score in row["scores"].items()}
            cells = [values.get(name, "not run") for name in VECTORS]
            print(f"| {title} |", " | ".join(cells + [gain(row, *pair) for pair in GAINS]), "|")


if __name__ == "__main__":
    main()
