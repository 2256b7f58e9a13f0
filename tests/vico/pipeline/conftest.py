import pandas as pd
import pytest

SCENES = [["fork", "plate", "cup", "spoon"], ["dog", "leash", "grass", "ball"]]


@pytest.fixture
def frame():
    rows = [
        (image, label)
        for image in range(40)
        for place, label in enumerate(SCENES[image % 2])
        if place != image // 2 % 4
    ]
    return pd.DataFrame(rows, columns=["image", "label"])


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path / "labels.csv"
