"""Files as other tools write them, typed out so that our writers cannot hide a reader's mistake."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from box_samples import assert_same_boxes, labels, write_files
from clips import painted, write_clip
from PIL import Image

from jaxdet import Detections, JaxdetError, ReadOptions, convert, evaluate, open_video, read_boxes, write_boxes

ROW = "0 0.5 0.5 0.25 0.5"
SIZED = ReadOptions(frame_size=(96, 64))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return open_video(write_clip(tmp_path_factory.mktemp("clip") / "street_2.mp4"))


def frame_folder(folder, names):
    folder.mkdir()
    for name in names:
        Image.fromarray(painted(0)).save(folder / name)
    return open_video(folder)


def save_json(path, document):
    path.write_text(json.dumps(document))
    return path


def annotation(image_id, **more):
    return {"image_id": image_id, "category_id": 3, "bbox": [10, 20, 30, 40], **more}


def coco(names, ids=None, **more):
    ids = ids or [900 - 7 * row for row in range(len(names))]
    images = [{"id": key, "file_name": name, "width": 96, "height": 64} for key, name in zip(ids, names, strict=True)]
    annotations = [annotation(key, id=row) for row, key in enumerate(ids)]
    return {"images": images, "annotations": annotations, "categories": [{"id": 3, "name": "car"}], **more}


def frames(path, *arguments, **options):
    return read_boxes(path, *arguments, **options).detections.frame.tolist()


def answer(file, out, *new_frames, video=None):
    boxes = file.detections
    new = Detections.from_arrays(new_frames, [[1, 1, 9, 9]] * len(new_frames), 0.5, boxes.class_id[0])
    write_boxes(out, Detections.concatenate([replace(boxes, score=boxes.score / 2), new]), file, video)
    return out


@pytest.mark.parametrize("first", [0, 1])
def test_coco_image_ids_are_opaque_and_names_give_the_frame(tmp_path, first):
    document = coco([f"img1/{number + first:06}.jpg" for number in (2, 0, 1)], ["c", "a", "b"])
    boxes = read_boxes(save_json(tmp_path / "a.json", document)).detections
    assert (boxes.frame.tolist(), boxes.xyxy[0].tolist(), labels(boxes)[0]) == ([2, 0, 1], [10, 20, 40, 60], "car")


def test_names_that_do_not_show_the_first_frame_ask_for_it(tmp_path, clip):
    path = save_json(tmp_path / "a.json", coco(["0004.jpg", "0009.jpg"]))
    with pytest.raises(JaxdetError, match="numbered 4 to 9.*--frame-base 0 or --frame-base 1"):
        read_boxes(path, video=clip)
    with pytest.raises(JaxdetError, match="--truth-frame-base"):
        read_boxes(path, truth=True)
    assert frames(path, ReadOptions(frame_base=1)) == [3, 8]
    assert frames(save_json(path, coco(["0004.jpg", "0040.jpg"])), video=clip) == [3, 39]


def test_names_join_a_folder_of_frames_by_stem(tmp_path):
    video = frame_folder(tmp_path / "frames", ["f5.png", "f9.png", "f10.png", "f20.png"])
    assert frames(save_json(tmp_path / "a.json", coco(["C:\\data\\f10.jpg", "f9.jpg"])), video=video) == [2, 1]
    folder = write_files(tmp_path / "labels", {"f20.txt": ROW, "f5.txt": ROW})
    assert frames(folder, video=video) == [0, 3]
    out = answer(read_boxes(folder, video=video), tmp_path / "out", 1, video=video)
    assert sorted(path.name for path in out.glob("f*")) == ["f20.txt", "f5.txt", "f9.txt"]
    with pytest.raises(JaxdetError, match="f6 is not an image of the video"):
        read_boxes(write_files(folder, {"f6.txt": ROW}), video=video)


@pytest.mark.parametrize("first", [0, 1])
def test_coco_with_several_videos_needs_a_choice_and_keeps_the_others(tmp_path, first):
    document = coco([f"{video}/x{frame}.jpg" for video in "ab" for frame in range(3)])
    document["videos"] = [{"id": 1, "name": "left"}, {"id": 2, "name": "right"}]
    for row, image in enumerate(document["images"]):
        image |= {"video_id": 1 + row // 3, "frame_id": first + row % 3}
    with pytest.raises(JaxdetError, match=r"2 videos \(left, right\).*--sequence"):
        read_boxes(path := save_json(tmp_path / "a.json", document))
    right = ReadOptions(sequence="right")
    out = answer(read_boxes(path, right), tmp_path / "b.json", 3)
    written = json.loads(out.read_text())
    assert frames(out, right) == [0, 1, 2, 3] and written["annotations"][:3] == document["annotations"][:3]
    assert written["images"][-1]["file_name"] == "b/x3.jpg"


def test_coco_results_need_a_map_from_ids_to_frames(tmp_path):
    truth = save_json(tmp_path / "truth.json", coco(["0.jpg", "1.jpg", "2.jpg"], [2, 3, 1]))
    results = save_json(tmp_path / "results.json", [annotation(key, score=0.5, note="mine") for key in (1, 2, 3)])
    with pytest.raises(JaxdetError, match="--coco-images.*--frame-base"):
        read_boxes(results)
    assert frames(results, ReadOptions(frame_base=1)) == [0, 1, 2]
    assert frames(results, ReadOptions(coco_images=truth)) == [2, 0, 1]
    assert evaluate(results, truth).ap50 == 100
    written = json.loads(
        answer(read_boxes(results, ReadOptions(coco_images=truth)), tmp_path / "b.json", 1).read_text()
    )
    assert written[0] == annotation(1, score=0.25, note="mine") and written[-1]["image_id"] == 3


def test_results_on_images_that_the_truth_lacks_are_refused(tmp_path):
    truth = save_json(tmp_path / "truth.json", coco(["0.jpg", "1.jpg"], [1, 2]))
    results = save_json(tmp_path / "results.json", [annotation(key, score=0.5) for key in (0, 1)])
    with pytest.raises(JaxdetError, match="image_id 0 is not among the images"):
        evaluate(results, truth)


def test_ultralytics_json_names_images_by_stem(tmp_path):
    video = frame_folder(tmp_path / "frames", ["000007.jpg", "000008.jpg", "000009.jpg"])
    for more in ({}, {"file_name": "000008.jpg"}):
        file = read_boxes(save_json(tmp_path / "a.json", [annotation(8, score=1, **more)]), video=video)
        out = answer(file, tmp_path / "b.json", 2, video=video)
        assert frames(out, video=video) == [1, 2]


def test_stills_with_any_names_are_compared_by_name(tmp_path):
    truth = save_json(tmp_path / "truth.json", coco(["zebra.jpg", "apple.jpg"]))
    row = "3 0.26041667 0.625 0.3125 0.625 0.9"
    folder = write_files(tmp_path / "labels", {"zebra.txt": row, "mango.txt": row.replace("0.9", "0.1")})
    assert evaluate(folder, truth).ap50 == 50
    results = save_json(tmp_path / "results.json", [annotation(900, score=1)])
    assert evaluate(results, truth).ap50 == 50
    convert(truth, tmp_path / "voc", "voc")
    assert evaluate(truth, tmp_path / "voc").ap50 == 100


def test_no_name_leads_a_write_outside_the_output(tmp_path):
    names = ["../../up.jpg", "/tmp/absolute.jpg", "..\\..\\back.jpg", "a/.hidden.jpg", "..", "classes.jpg"]
    source = save_json(tmp_path / "a.json", coco(names))
    for format in ("voc", "ultralytics"):
        convert(source, out := tmp_path / "deep" / "er" / format, format)
        assert len([path for path in out.iterdir() if path.name[0] != "." and path.name != "classes.txt"]) == len(names)
    assert {path.parent.name for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path.name, "voc", "ultralytics"}


def test_boxes_in_frames_that_coco_truth_does_not_list_are_left_out(tmp_path, caplog):
    truth = save_json(tmp_path / "truth.json", coco(["0.jpg", "3.jpg"]))
    found = Detections.from_arrays([1, 0, 3], [[10, 20, 40, 60]] * 3, [0.9, 0.5, 0.4])
    assert evaluate(found, truth).ap50 == 100 and "1 boxes lie in frames" in caplog.text


def test_ultralytics_counts_from_1_and_has_no_file_for_empty_frames(tmp_path, clip):
    files = {
        "street_2_2.txt": f"{ROW} 1e-05\r\n",
        "street_2_10.txt": f"{ROW} 0.5\n\n",
        "street_2_3.txt": "",
        "notes.txt": "hi",
    }
    folder = write_files(tmp_path / "predict" / "labels", files)
    boxes = read_boxes(folder.parent, video=clip).detections
    assert_same_boxes(boxes, Detections.from_arrays([1, 9], [[36, 16, 60, 48]] * 2, [1e-5, 0.5], 0))
    with pytest.raises(JaxdetError, match="--frame-size"):
        read_boxes(folder)
    assert evaluate(folder, folder).ap50 == evaluate(folder, boxes, video=clip.path).ap50 == 100
    out = answer(read_boxes(folder, video=clip), tmp_path / "out", 0, video=clip)
    assert (out / "street_2_10.txt").read_text() == f"{ROW} 0.25\n" and (out / "street_2_1.txt").exists()


def test_ultralytics_stride_takes_the_last_frame_of_each_group(tmp_path, clip):
    folder, options = write_files(tmp_path / "labels", {"v_1.txt": ROW, "v_3.txt": ROW}), ReadOptions(stride=3)
    file = read_boxes(folder, options, clip)
    assert (file.detections.frame.tolist(), file.stride) == ([2, 8], 3)
    assert file.examined(np.arange(9)).nonzero()[0].tolist() == [2, 5, 8]
    assert frames(answer(file, tmp_path / "out", 4, 5, video=clip), options, clip) == [2, 5, 8]
    truth = Detections.from_arrays([0, 1, 2, 3, 8], [[36, 16, 60, 48]] * 5)
    assert evaluate(folder, truth, replace(SIZED, stride=3)).ap50 == 100
    for name, format in (("a.json", None), ("a.xml", None), ("a.csv", None), ("voc", "voc"), ("again", "ultralytics")):
        convert(folder, tmp_path / name, format, options=replace(SIZED, stride=3))
        assert frames(tmp_path / name) == [2, 8]


@pytest.mark.parametrize(
    ("endings", "sixth", "scores", "ids"),
    [
        (["", ""], None, [1, 1], [-1, -1]),
        (["0.5", "1"], None, [0.5, 1], [-1, -1]),
        (["1", "1"], None, [1, 1], [-1, -1]),
        (["3", "4"], None, [1, 1], [3, 4]),
        (["1", ""], "id", [1, 1], [1, -1]),
        (["80", "91"], "score", [80, 91], [-1, -1]),
        (["0.5 7", "0.25"], None, [0.5, 0.25], [7, -1]),
    ],
)
def test_ultralytics_score_and_id_columns(tmp_path, endings, sixth, scores, ids):
    folder = write_files(tmp_path, {"v_1.txt": "".join(f"{ROW} {ending}\n" for ending in endings)})
    boxes = read_boxes(folder, replace(SIZED, sixth_column=sixth)).detections
    assert (boxes.score.tolist(), boxes.track_id.tolist()) == (scores, ids)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"v_1.txt": f"{ROW} 3\n{ROW} 3"}, "a score or a track id; give --sixth-column"),
        ({"v_1.txt": "0 0.1 0.1 0.5 0.1 0.3 0.4"}, "line 1.*polygons"),
        ({"v_1.txt": "0 0.1 0.1 0.5 0.1 0.5 0.4 0.1 0.4"}, "line 1.*polygons"),
        ({"v_1.txt": f"{ROW} nan"}, "line 1.*NaN"),
        ({"v_1.txt": "0 48 32 24 32"}, "not fractions"),
        ({"v_1.txt": f"{ROW} 0.5\n{ROW}"}, "line 2: the score is missing"),
        ({"a_1.txt": ROW, "b_1.txt": ROW}, "2 videos.*--sequence"),
        ({"a_1.txt": ROW, "b_2.txt": ROW}, "--sequence"),
        ({"image0.txt": ROW, "image0-2.txt": ROW}, "not one numbered series"),
        ({"photo.jpg": ""}, "no Ultralytics .txt or Pascal VOC"),
    ],
)
def test_ultralytics_folders_that_cannot_be_read_name_the_cause(tmp_path, files, message):
    with pytest.raises(JaxdetError, match=message):
        read_boxes(write_files(tmp_path, files), SIZED)


def test_a_folder_with_several_videos_labels_goes_by_the_videos_name(tmp_path, clip):
    assert frames(write_files(tmp_path, {"street_2_4.txt": ROW, "yard_4.txt": ROW, "yard_5.txt": ROW}), video=clip) == [
        3
    ]


VOC = """<annotation verified="yes"><filename>../wrong.jpg</filename><size><width>0</width><height>0</height></size>
<object><part><name>hand</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>
<bndbox><ymax>60</ymax><xmax>40.5</xmax><ymin> 21 </ymin><xmin>11</xmin></bndbox><truncated>0.3</truncated>
<name>person</name></object>
<object><name>dog</name><difficult>1</difficult><bndbox><xmin>5</xmin><ymin>5</ymin><xmax>4</xmax><ymax>4</ymax></bndbox>
</object></annotation>"""


def test_voc_shifts_only_the_minima_and_reads_direct_children(tmp_path, clip):
    folder = write_files(tmp_path / "voc", {"0.xml": "<annotation/>", "2.XML": VOC, "._2.xml": "junk"})
    truth = read_boxes(folder, video=clip, truth=True).detections
    assert (truth.frame.tolist(), truth.xyxy.tolist()) == ([2, 2], [[10, 20, 40.5, 60], [4, 4, 4, 4]])
    assert (labels(truth), truth.extra["ignore"].tolist()) == (["person", "dog"], [False, True])
    out = answer(read_boxes(folder), tmp_path / "out", 1)
    kept = ElementTree.parse(out / "2.xml").find("object")
    assert [kept.findtext(tag) for tag in ("part/name", "truncated", "confidence")] == ["hand", "0.3", "0.5"]
    assert frames(out) == [1, 2, 2]


CORNERS = 'xtl="10" ytl="20" xbr="40" ybr="30"'
CVAT = f"""<annotations><meta><task><start_frame>4</start_frame><stop_frame>12</stop_frame>
<frame_filter>step=2</frame_filter><original_size><width>96</width><height>64</height></original_size></task></meta>
<track id="5" label="car" source="manual">
<box frame="4" outside="0" occluded="1" keyframe="1" {CORNERS}><attribute name="colour">red</attribute></box>
<box frame="6" outside="0" occluded="0" keyframe="0" rotation="90" {CORNERS}/>
<box frame="8" outside="1" occluded="0" keyframe="1" {CORNERS}/></track>
<track id="6" label="road"><polygon frame="4" outside="0" points="1,1;2,2;3,1"/></track></annotations>"""


def test_cvat_tracks_skip_end_markers_and_state_their_step(tmp_path):
    file = read_boxes(write_files(tmp_path, {"a.xml": CVAT}) / "a.xml")
    expected = Detections.from_arrays([4, 6], [[10, 20, 40, 30], [20, 10, 30, 40]], 1, 0, 5, {0: "car"})
    assert_same_boxes(file.detections, expected)
    assert (file.examined(np.arange(20)).nonzero()[0].tolist(), file.stride) == ([4, 6, 8, 10, 12], 2)
    root = ElementTree.parse(answer(file, tmp_path / "b.xml", 10))
    track = root.find("track[@id='5']")
    assert [(box.get("frame"), box.get("outside")) for box in track] == [("4", "0"), ("6", "0"), ("8", "1")]
    assert (track.get("source"), track[0].get("occluded"), track[0][0].text) == ("manual", "1", "red")
    assert root.find("track/polygon") is not None and frames(tmp_path / "b.xml") == [4, 6, 10]


def test_a_new_track_does_not_take_the_id_of_another_kind_of_shape(tmp_path):
    file = read_boxes(write_files(tmp_path, {"a.xml": CVAT}) / "a.xml")
    write_boxes(tmp_path / "b.xml", Detections.from_arrays(4, [1, 1, 9, 9], 1, 0, 6, {0: "car"}), file)
    assert labels(read_boxes(tmp_path / "b.xml").detections) == ["car"]
    assert len({track.get("id") for track in ElementTree.parse(tmp_path / "b.xml").findall("track")}) == 2


def test_cvat_images_follow_the_natural_order_of_names(tmp_path):
    box = f'<box label="car" {CORNERS}/>'
    images = "".join(
        f'<image id="{key}" name="{name}.jpg">{box * (name == 10)}</image>' for key, name in enumerate([1, 10, 2])
    )
    assert frames(write_files(tmp_path, {"a.xml": f"<annotations>{images}</annotations>"}) / "a.xml") == [2]


def test_cvat_projects_need_a_task_and_its_first_frame(tmp_path):
    tasks = "".join(f"<task><id>{key}</id><name>{name}</name></task>" for key, name in ((1, "am"), (2, "pm")))
    tracks = "".join(
        f'<track id="{key}" task_id="{key}" label="a"><box frame="{50 * key - 47}" {CORNERS}/></track>'
        for key in (1, 2)
    )
    text = f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>"
    path = write_files(tmp_path, {"a.xml": text}) / "a.xml"
    for options, message in ((ReadOptions(), "--sequence"), (ReadOptions(sequence="pm"), "--frame-base")):
        with pytest.raises(JaxdetError, match=message):
            read_boxes(path, options)
    assert frames(path, ReadOptions(sequence="am")) == frames(path, ReadOptions(sequence="pm", frame_base=50)) == [3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["90,5,5,20,20"], "need 91 frames, but .* has 40; is it another video's"),
        (["40,5,5,20,20"], "--frame-base 1"),
        (["0,5,5,20,20", *["1,300,200,340,280"] * 3], "3 of 4 boxes lie outside"),
        (["0,5,70,20,90"], "--rotation"),
        (["0,0.1,0.2,0.3,0.4"], "fractions of the frame"),
    ],
)
def test_boxes_that_do_not_fit_the_video_are_refused(tmp_path, clip, rows, message):
    path = write_files(tmp_path, {"a.csv": "\n".join(["frame,x1,y1,x2,y2", *rows])}) / "a.csv"
    with pytest.raises(JaxdetError, match=f"a.csv: .*{message}"):
        read_boxes(path, video=clip)


def test_a_stated_size_must_be_the_videos(tmp_path, clip):
    with pytest.raises(JaxdetError, match="made for frames of 96x64, but .* is 64x96.*--rotation"):
        read_boxes(save_json(tmp_path / "a.json", coco(["0.jpg"])), video=open_video(clip.path, rotation=90))


def test_a_truncated_video_warns_and_refuses_boxes_past_its_end(tmp_path, caplog):
    path = write_clip(tmp_path / "cut.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    write_files(tmp_path, {"early.txt": "2,-1,5,5,9,9,1", "late.txt": "40,-1,5,5,9,9,1"})
    assert frames(tmp_path / "early.txt", video=open_video(path)) == [1] and "cut.mkv: truncated" in caplog.text
    with pytest.raises(JaxdetError, match="cut.mkv: truncated.*late.txt has boxes past"):
        read_boxes(tmp_path / "late.txt", video=open_video(path))
