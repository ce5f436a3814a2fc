"""The pretrained models on a sample of real data. The experiments measure the whole sets."""

import shutil

import numpy as np
import pytest

import jaxdet
from jaxdet.formats.labels import labels_text, read_labels
from jaxdet.media.encoding import write_video
from jaxdet.media.images import read_image
from jaxdet.media.video import open_video
from jaxdet.models.hub import WeightsUnavailable
from jaxdet.models.pixels import resize

CONCEPTS = ["bird", "car", "cat", "train"]


def build(folder):
    try:
        jaxdet.build_index(folder, folder.with_name("index"))
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    return folder.with_name("index")


def test_words_and_labels_rank_photographs(shared_data, tmp_path):
    voc = shared_data / "concepts" / "voc"
    (folder := tmp_path / "images").mkdir()
    for split in ("train", "test"):
        labels = [label for label in read_labels(voc / f"{split}.csv") if label.concept in CONCEPTS]
        files = list(dict.fromkeys(label.file for label in labels))[:24]
        (tmp_path / f"{split}.csv").write_text(labels_text(label for label in labels if label.file in files))
        for file in files:
            shutil.copy(voc / "images" / file, folder)
    jaxdet.learn(index := build(folder), tmp_path / "train.csv")
    for words in (CONCEPTS, ()):
        jaxdet.rank(index, tmp_path / "ranks.csv", words=words)
        assert jaxdet.evaluate_ranking(tmp_path / "ranks.csv", tmp_path / "test.csv").map > 94


def test_a_small_late_object_before_a_busy_fixed_camera(shared_data, tmp_path):
    voc = shared_data / "concepts" / "voc"
    cat = read_image(voc / "images" / next(row.file for row in read_labels(voc / "train.csv") if row.concept == "cat"))
    frames = [
        frame.rgb for frame in open_video(shared_data / "videos/TUD-Stadtmitte/video.mp4").frames(range(0, 170, 2))
    ]
    for frame in frames[66:75]:
        frame[370:460, 40:150] = resize(cat, (90, 110))
    write_video(tmp_path / "footage" / "square.mp4", ((number / 5, frame) for number, frame in enumerate(frames)), 5)
    index = build(tmp_path / "footage")
    for hit in (jaxdet.search(index, "a cat")[0], jaxdet.search(index, like=cat)[0]):
        assert hit.start < 15 and hit.end > 13.2 and hit.end - hit.start <= 4
        assert np.allclose(hit.box, [40 / 640, 370 / 480, 150 / 640, 460 / 480], atol=0.08)
