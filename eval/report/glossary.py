"""A line on each metric and co-occurrence type, for readers who are new to them."""

# A metric is explained by every entry that is part of its name.
METRICS = {
    "V-measure": "1 is a perfect match, and random vectors show what chance earns.",
    "ARI": "1 is a perfect match, and 0 is chance.",
    "training accuracy": "Scored on the words that it learned from, as in the paper.",
    "cross-validated": "Scored on words that it did not learn from.",
    "mean F1": "1 is always right, and about 0.5 is guessing.",
    "Spearman": "1 is the same order, and 0 is no relation.",
    "unrelated": "The share of ten neighbours in which a text encoder sees no relation.",
    "ranking AUC": "How often a hidden pair ranks above one that was never seen: 0.5 is chance.",
    "log-count error": "How far off the predicted count is: 0.69 is a factor of two.",
    "supervised": "Here, on the classes that it did see.",
    "generalised": "Here, seen and unseen classes compete, with an offset found on seen classes.",
    "open-vocabulary": "Here, every word competes.",
    "hit@": "The right class is among that many guesses.",
    "hierarchical": "The share of that many guesses that are near the right class in WordNet.",
    "Recall@": "How often the right answer is among that many.",
    "BLEU": "The share of its word sequences that people's captions have too.",
    "CIDEr": "Agreement with people's captions, with more weight on rare words.",
    "mask mAP": "How well it ranks the images in which its mask overlaps the true one that much.",
    "mean IoU": "The overlap of its mask with the true one: 1 is exact.",
    "pointing": "How often its mask's strongest spot is inside the phrase's box.",
    "WUPS": "Accuracy, with some credit for a word at least that near in WordNet.",
    "without the image": "The same network, trained and tested blind.",
    "share of words": "Words without a vector get a random one.",
}

TYPES = {
    "context": "objects seen in one image",
    "object_attribute": "an object with its attributes",
    "attribute_attribute": "attributes of one object",
    "object_hypernym": "an object with its broader classes",
    "synonym": "words for one sense",
}


def explain_metric(metric: str) -> str:
    return " ".join(line for part, line in METRICS.items() if part in metric)
