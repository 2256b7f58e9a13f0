import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vico.lexicon.english.captions import objects_in

CAPTIONS = {
    "A man rides a red bike.": "man; red bike",
    "Two brown dogs chase the ball": "brown dog; ball",
    "The black and white cat jumps over a wooden fence": "black white cat; wooden fence",
    "A group of women in front of a tall, thin building": "woman; tall thin building",
    "A smiling child\u2019s TEDDY BEARS lie on a metal kitchen table": (
        "smiling child; teddy bear; metal table"
    ),
    "A bear with glasses, a hot dog and leaves": "bear; glasses; hot dog; leaf",
    "A zorb\nnear a parked car": "zorb; parked car",
    "IMG_0042.jpg https://example.com/dog 2019": "",
    "": "",
}


def found_in(captions):
    found = [[] for _ in captions]
    for number, head, attributes in objects_in(captions):
        found[number].append(" ".join([*attributes, head]))
    return ["; ".join(phrases) for phrases in found]


@pytest.mark.parametrize("caption", CAPTIONS)
def test_heads_and_their_attributes(caption):
    assert found_in([caption]) == [CAPTIONS[caption]]


words = st.sampled_from([*" ".join(CAPTIONS).split(), "-", "'", "\0", "猫", ","])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.lists(words, max_size=6).map(" ".join) | st.text(max_size=9), max_size=5))
def test_a_caption_reads_the_same_in_any_batch(captions):
    assert found_in(captions) == [found_in([caption])[0] for caption in captions]
