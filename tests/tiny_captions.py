"""Images of plain colours with captions that name them, in Flickr8k's layout and in COCO's."""

import json

from tests.tiny_images import COLOURS, write_image

PHRASINGS = ("A {} square .", "This is all {}", "Something {}, it's plain")


def _images(per_colour, first):
    colours = [name for name in COLOURS if " " not in name] * per_colour
    for number, name in enumerate(colours, first):
        yield number, COLOURS[name], [phrasing.format(name) for phrasing in PHRASINGS]


def write_flickr(folder, per_colour=1):
    lines = []
    for at, (split, count) in enumerate({"train": per_colour, "dev": 1, "test": 1}.items()):
        names = []
        for number, colour, captions in _images(count, 1000 * at):
            names.append(write_image(folder / f"images/{number}.jpg", colour, number).name)
            lines += [f"{names[-1]}#{n}\t{caption}\n" for n, caption in enumerate(captions)]
        (folder / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names) + "\n")
    (folder / "Flickr8k.token.txt").write_text("".join(lines))
    return folder


def write_coco(folder):
    """Both splits use the same file names."""
    (folder / "annotations").mkdir(parents=True)
    for split in ("train2014", "val2014"):
        content = {"images": [], "annotations": []}
        for number, colour, captions in _images(1, 0):
            name = write_image(folder / f"{split}/{number}.jpg", colour).name
            content["images"].append({"id": number, "file_name": name})
            content["annotations"] += [{"image_id": number, "caption": one} for one in captions]
        (folder / f"annotations/captions_{split}.json").write_text(json.dumps(content))
    return folder
