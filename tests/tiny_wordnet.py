"""A WordNet of a few made-up entries in the real file format, with each of the real one's traps."""

from collections import defaultdict

# name: (lemmas, lexicographer file, parents). A lemma's senses are numbered in this order.
SYNSETS = {
    "thing.n.01": (["thing"], 3, []),
    "animal.n.01": (["animal", "living_thing"], 3, ["thing.n.01"]),
    "pet.n.01": (["pet"], 5, ["animal.n.01"]),
    "canine.n.01": (["canine"], 5, ["animal.n.01"]),
    "dog.n.01": (["dog", "Man's_friend", "domestic_dog"], 5, ["canine.n.01", "pet.n.01"]),
    "rex.n.01": (["Rex"], 5, ["dog.n.01"]),
    "tool.n.01": (["tool"], 6, ["thing.n.01"]),
    "bat.n.01": (["bat"], 4, ["thing.n.01"]),
    "bat.n.02": (["bat"], 5, ["animal.n.01"]),
    "bat.n.03": (["bat"], 6, ["tool.n.01"]),
    "mouse.n.01": (["mouse"], 5, ["animal.n.01"]),
    "sign.n.01": (["sign"], 6, ["thing.n.01"]),
    "traffic_light.n.01": (["traffic_light", "light"], 6, ["sign.n.01"]),
    "otter.n.01": (["otter"], 27, ["thing.n.01"]),
    "otter.n.02": (["otter"], 5, ["animal.n.01"]),
    "kid.n.01": (["kid"], 18, ["thing.n.01"]),
    "kid.n.02": (["kid"], 5, ["animal.n.01"]),
    "restrain.v.01": (["restrain"], 35, ["inhibit.v.01"]),
    "inhibit.v.01": (["inhibit"], 35, ["restrain.v.01"]),
    "red.s.01": (["red", "ruddy(a)"], 0, []),
    "white.a.01": (["white"], 0, []),
    "white.s.02": (["white", "snowy"], 0, []),
    "white.s.03": (["white", "light"], 0, []),
    "fast.r.01": (["fast"], 2, []),
}
INSTANCES = {"rex.n.01"}
OFFSET = {name: f"{1000 + 7 * index:08}" for index, name in enumerate(SYNSETS)}


def write_wordnet(folder, version="3.0"):
    folder.mkdir(parents=True, exist_ok=True)
    licence = f"  1 WordNet {version} Copyright by nobody.  \n"
    for letters, suffix in {"n": "noun", "v": "verb", "as": "adj", "r": "adv"}.items():
        data, senses = [licence], defaultdict(list)
        for name, (lemmas, topic, parents) in SYNSETS.items():
            if (letter := name.split(".")[1]) not in letters:
                continue
            words = " ".join(f"{lemma} 0" for lemma in lemmas)
            symbol = "@i" if name in INSTANCES else "@"
            links = "".join(f"{symbol} {OFFSET[parent]} {letter} 0000 " for parent in parents)
            data.append(
                f"{OFFSET[name]} {topic:02} {letter} {len(lemmas):02x} {words} "
                f"{len(parents):03} {links}| a gloss\n"
            )
            for lemma in lemmas:
                senses[lemma.lower().removesuffix("(a)")].append(OFFSET[name])
        index = [
            f"{lemma} {letters[0]} {len(offsets)} 1 @ {len(offsets)} 0 {' '.join(offsets)}  \n"
            for lemma, offsets in sorted(senses.items())
        ]
        (folder / f"data.{suffix}").write_text("".join(data))
        (folder / f"index.{suffix}").write_text(licence + "".join(index))
    (folder / "noun.exc").write_text("mice mouse\n")
    (folder / "cntlist.rev").write_text("kid%1:18:00:: 1 53\notter%1:27:00:: 1 1\n")
    return folder
