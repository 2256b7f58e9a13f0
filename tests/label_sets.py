"""Made-up images, and their counts without the counting job."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from vico.labels.counts import LabelCounts
from vico.labels.images import Images

ROOMS = [
    {"stove": 0.8, "sink": 0.7, "pan": 0.5, "kettle": 0.3, "wall": 0.9, "chair": 0.3},
    {"bed": 0.97, "pillow": 0.8, "lamp": 0.5, "rug": 0.3, "wall": 0.9, "chair": 0.4},
    {"grass": 0.8, "tree": 0.7, "sky": 0.9, "dog": 0.3, "bench": 0.4},
]


def scenes(count, seed=0):
    """A faucet comes with nine sinks in ten."""
    random = np.random.default_rng(seed)
    for number in range(count):
        labels = [label for label, share in ROOMS[number % 3].items() if random.random() < share]
        yield labels + ["faucet"] * ("sink" in labels and random.random() < 0.9)


def images_of(label_lists):
    label_lists = list(label_lists)
    labels = sorted({label for labels in label_lists for label in labels})
    cells = np.float32([[label in given for label in labels] for given in label_lists])
    ids = pa.array(map(str, range(len(cells))))
    return Images(ids, labels, sparse.csr_array(cells), np.empty((0, 3), int))


def counts_of(label_lists):
    images = images_of(label_lists)
    context = sparse.triu(images.objects.T @ images.objects)
    none = sparse.coo_array(context.shape)
    upper = {"context": context, "object_attribute": none, "attribute_attribute": none}
    return LabelCounts.of(images.labels, len(images.ids), upper)
