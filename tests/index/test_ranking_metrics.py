import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from jaxdet import JaxdetError, evaluate_ranking
from jaxdet.formats.rankings import Ranked, read_ranking, read_run, write_ranking
from jaxdet.jobs.evaluate_ranking import is_ranking
from jaxdet.metrics.ranking import Judgment, average_precision, inferred_average_precision, trec_order

NAMES = ["a b.mp4", "=1+1.jpg", "x@1-2", "#50%\t'q\".png", "é/\x1b[31m,\n.avi"]


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("seed", range(5))
def test_ap_is_scikit_learns_and_a_full_sample_infers_it(seed):
    hits = np.random.default_rng(seed).random(200) < 0.2
    expected = average_precision_score(hits, -np.arange(200))
    assert average_precision(hits) == pytest.approx(expected)
    assert average_precision(hits, 2 * hits.sum()) == pytest.approx(expected / 2)
    judgments = {str(rank): Judgment(int(hit), str(rank % 3)) for rank, hit in enumerate(hits)}
    assert inferred_average_precision(list(judgments), judgments, 1000) == pytest.approx(expected, abs=1e-4)


def test_nothing_relevant_scores_zero():
    assert average_precision(np.zeros(0, bool)) == inferred_average_precision(["a"], {"a": Judgment(0, "1")}, 9) == 0


def test_ties_go_by_name_descending():
    assert trec_order({"a": 1, "b": 1, "B": 1, "0": 2}) == ["0", "b", "a", "B"]


@pytest.mark.parametrize(
    ("run", "qrels", "expected", "measure"),
    [("results.test", "qrels.test", "out.test.aq", "map"), ("tv21.run", "tv21.qrels", "tv21.expected", "infAP")],
)
def test_nist_results(shared_data, run, qrels, expected, measure):
    folder = shared_data / "trec"
    lines = [line.split() for line in (folder / expected).read_text().splitlines()]
    figures = {line[1]: 100 * float(line[2]) for line in lines if line[:1] == [measure]}
    scores = evaluate_ranking(folder / run, folder / qrels)
    assert scores.ap | {"all": scores.map} == pytest.approx(figures, abs=0.0051)


@pytest.mark.parametrize("trec", [False, True])
def test_odd_names_and_tied_scores_round_trip(tmp_path, trec):
    rows = [Ranked("=my concept", name, 0.0, float(number % 2), 0.5) for number, name in enumerate(NAMES)]
    write_ranking(path := tmp_path / "ranks", rows, trec)
    assert is_ranking(path)
    assert [row[:4] for row in read_ranking(path)] == [row[:4] for row in rows]
    if trec:
        fields = [line.split() for line in path.read_text().splitlines()]
        assert {len(line) for line in fields} == {6}
        assert (np.diff(np.array([line[4] for line in fields], np.float32)) < 0).all()
    else:
        assert path.read_text().count("\n'=my concept,") == len(rows)


def test_labels_judge_each_file_or_span_once_and_leave_out_the_rest(tmp_path):
    labels = "file,concept,label,start,end\na,cat,positive,,\nb,dog,positive,5,8\nb,dog,positive,20,21\nc,cat,skip,,\n"
    cats = [Ranked("cat", file, 0, 1, -rank) for rank, file in enumerate(["unlisted", "c", "b", "b", "a", "a"])]
    dogs = [Ranked("dog", "b", start, start + 3, -rank) for rank, start in enumerate([3, 6, 9, 18])]
    write_ranking(tmp_path / "ranks.csv", cats + dogs, False)
    scores = evaluate_ranking(tmp_path / "ranks.csv", write(tmp_path / "labels.csv", labels))
    assert scores.ap == pytest.approx({"cat": 50, "dog": 50 * (1 + 2 / 3)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1 Q0 a 1 2 t\n1 Q0 a 2 1 t", "twice"), ("1 Q0 a 1 2 t\n1 Q0 b", "line 2"), ("1 Q0 a 1 -- t", "not a number")],
)
def test_bad_runs_are_explained(tmp_path, text, cause):
    with pytest.raises(JaxdetError, match=cause):
        read_run(write(tmp_path / "run", text))


def test_boxes_are_not_a_ranking(tmp_path):
    for text in ("1 1 10 10 20 20\n", "1, -1, 10, 10, 20, 20\n", "frame,x_min,y_min,x_max,y_max\n", ""):
        assert not is_ranking(write(tmp_path / "boxes.txt", text))
