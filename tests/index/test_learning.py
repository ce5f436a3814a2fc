"""The maths of learning and choosing, on arrays."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from jaxdet.index import examples, features
from jaxdet.index.catalogue import Catalogue
from jaxdet.index.concepts import Concept, learn_paper
from jaxdet.index.features import BOXES, CLASSES, IMAGE
from jaxdet.index.fusion import Trial, fit_weights, paper_weights
from jaxdet.index.labels import NEGATIVE, POSITIVE, SKIP
from jaxdet.index.objects import choose_regions, summarise
from jaxdet.index.queries import Vocabulary, rivals_scorer, split_name, words_scorer
from jaxdet.index.rescoring import kinship, lift_by_kin, recurrence, rescore_clips
from jaxdet.index.scoring import Scorer, score_block
from jaxdet.index.selection import best_rows, follow, worth_marking
from jaxdet.index.stacking import learn_stacked

SHOTS = 256


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def columns_with(rng, signal):
    """Noise in every column, and the given signals in the first feature of some."""
    columns = {name: rng.normal(size=(SHOTS, 16)) for name in (IMAGE, CLASSES, *features.POOLED)}
    for name, values in signal.items():
        columns[name][:, 0] += values
    return {name: features.encode_directions(values) for name, values in columns.items()}


def reader(columns):
    return lambda names, rows: {name: columns[name][rows] for name in names}


def scores_of(scorer, columns):
    return np.asarray(score_block(scorer, {name: features.to_device(name, columns[name]) for name in scorer.columns}))


def test_the_papers_method_is_its_equations_on_scikit_learns_svms(rng):
    truth, video = rng.random(SHOTS) < 0.2, np.arange(SHOTS) // 4
    columns = columns_with(rng, {IMAGE: truth, BOXES: truth})
    verdicts = np.where(np.arange(SHOTS) < 128, np.where(truth, POSITIVE, NEGATIVE), 0)
    svm = {
        name: LinearSVC(C=10, tol=1e-8).fit(x[:128], truth[:128]).decision_function(x)
        for name in (IMAGE, BOXES, "aspect_0", "aspect_1", "aspect_2")
        for x in [features.unit(columns[name])]
    }
    s_image = svm.pop(IMAGE)
    s_boxes = 0.25 * svm.pop(BOXES) + 0.75 / 3 * sum(svm.values())
    shares = truth[:128].reshape(-1, 4).mean(1)
    p = 0.8 * shares[shares > 0].mean()
    expected = sum(0.5 * ((1 - p) * s + p * s.reshape(-1, 4).max(1).repeat(4)) for s in (s_image, s_boxes))
    (scorer,) = learn_paper(verdicts[None], reader(columns), "aspect")
    concept = Concept(scorer, recurrence(verdicts == POSITIVE, video), "paper")
    np.testing.assert_allclose(concept.finish(scores_of(scorer, columns), video, None), expected, atol=5e-3)
    assert paper_weights(3).tolist() == [0.5, 0.125, 0.125, 0.125, 0.125]


def test_each_concept_leans_on_the_column_that_knows_it(rng):
    truth = rng.random((2, SHOTS)) < 0.3
    columns = columns_with(rng, {IMAGE: 5 * truth[0], BOXES: 5 * truth[1]})
    verdicts = np.where(np.arange(SHOTS) < 128, np.where(truth, POSITIVE, NEGATIVE), SKIP)
    misleading_names = Scorer(np.zeros(2), {}, {IMAGE: np.eye(16, dtype=np.float32)[[1, 2]]})
    scorers = learn_stacked(verdicts, reader(columns), np.arange(SHOTS), [misleading_names])
    for scorer, own, best, other in zip(scorers, truth, (IMAGE, BOXES), (BOXES, IMAGE), strict=True):
        assert average_precision_score(own[128:], scores_of(scorer, columns)[0, 128:]) > 0.95
        assert np.linalg.norm(scorer.linear[best]) > 2 * np.linalg.norm(scorer.linear[other])


def test_a_column_that_only_recognises_videos_gets_no_weight(rng):
    video = np.arange(SHOTS) // 8
    truth = video % 3 == 0
    columns = columns_with(rng, {IMAGE: 3 * truth})
    columns[BOXES] = features.encode_directions(np.eye(32)[video])
    (scorer,) = learn_stacked(np.where(truth, POSITIVE, NEGATIVE)[None], reader(columns), video, [])
    whole, rest = (
        scores_of(scorer._replace(linear=part), columns) for part in (scorer.linear, {BOXES: scorer.linear[BOXES]})
    )
    assert rest.std() < whole.std() / 2


def test_few_videos_stay_near_the_shared_weights(rng):
    def trial(count, useful):
        positive = np.arange(count) % 2 == 0
        return Trial(rng.normal(size=(count, 2)) + 2 * np.outer(positive, np.eye(2)[useful]), positive, np.ones(count))

    *_, few, many = fit_weights([trial(400, 0)] * 8 + [trial(4, 1), trial(400, 1)], np.ones(2))
    assert few[0] > few[1] >= 0
    assert many[1] > 5 * many[0] >= 0


def test_examples_are_capped_and_keep_every_positive(rng):
    verdicts = np.where(rng.random((20, 100_000)) < 0.02, POSITIVE, NEGATIVE).astype(np.int8)
    groups = list(examples.group_examples(verdicts, range(20), 1))
    assert [concept for group in groups for concept in group.concepts] == list(range(20))
    for group in groups:
        assert len(group.rows) < 50_000
        assert set(group.weight.sum(1)) == {30_000}
        np.testing.assert_array_equal(group.positive.sum(1), (verdicts[group.concepts] == POSITIVE).sum(1))


def test_clip_rescoring():
    video = np.array([0, 0, 1, 2, 2])
    assert recurrence(np.array([1, 0, 1, 1, 1], bool), video) == pytest.approx(0.8 * 0.75)
    assert recurrence(np.array([0, 0, 1, 0, 0], bool), video) == 0
    assert rescore_clips(np.array([0.0, 4, 9, -4, -8]), video, 0.25).tolist() == [1, 4, 9, -4, -7]


def test_look_alikes_are_lifted_but_a_lone_hit_stands_out(rng):
    scores = np.r_[np.zeros(50), 10, np.zeros(49)].astype(np.float32)
    lifted = lift_by_kin(scores, kinship(np.ones((100, 1)), (np.arange(100) > 52).astype(int)))
    assert lifted[50] == 10
    assert 0 < lifted[52] < 2
    assert lifted[53] == lifted[0] == 0


def test_names_are_split_by_rule():
    names = ["ApplyEyeMakeup", "tv_monitor", "TVMonitor", "iPhone", " a  T-shirt", "two TVs"]
    assert list(map(split_name, names)) == [
        "apply eye makeup",
        "tv monitor",
        "tv monitor",
        "iphone",
        "a t-shirt",
        "two tvs",
    ]


def test_words_use_the_detector_only_for_what_it_knows(rng):
    meanings = {}

    def embed(texts):
        return np.stack(
            [meanings.setdefault(text.rstrip("s"), features.unit(rng.normal(size=99) + 1)) for text in texts]
        )

    weights = words_scorer(["Dogs", "sunset"], embed, Vocabulary.of(["cat", "dog"], embed)).match[CLASSES]
    assert (weights > 0).tolist() == [[False, True], [False, False]]


def test_a_better_match_with_another_name_counts_against_a_shot():
    names = Scorer(np.zeros(3), {}, {IMAGE: np.eye(3, dtype=np.float32)})
    shots = {IMAGE: features.encode_directions(np.array([[1.0, 0, 0], [0.6, 0, 0.8]]))}
    np.testing.assert_allclose(
        scores_of(rivals_scorer(names, [0, 2]), shots)[:, :2], [[0, -0.8], [-1, -0.6]], atol=0.01
    )
    assert not rivals_scorer(names.select([0]), [0]).match["rivals"].any()


def test_a_crowd_is_counted_once_and_leaves_a_region_for_the_dog():
    people = [[left, 0, left + 0.1, 0.5] for left in (0, 0.001, 0.2, 0.4, 0.6, 0.8)]
    xyxy, scores = np.array([*people, [0, 0.9, 0.05, 1]]), np.array([[0.99, 0]] * 6 + [[0, 0.5]])
    regions = choose_regions(xyxy, scores)
    assert summarise(xyxy, scores, regions)[features.COUNTS].tolist() == [5, 0]
    assert 6 in regions


@pytest.mark.parametrize("within", [0, 2.5, 20, 1e9])
def test_sequences_match_a_plain_search(rng, within):
    file, start = np.arange(90) // 30, np.arange(90) % 30 * 2.0
    shots = Catalogue(list("abc"), list("abc"), file, file, start, start + 2, start)
    first, second = ((values - values.mean()) / values.std() for values in rng.normal(size=(2, 90)))
    expected = {}
    for a in range(90):
        if later := [b for b in range(a + 1, 90) if file[b] == file[a] and start[b] <= start[a] + 2 + within]:
            b = max(later, key=second.__getitem__)
            expected[b] = max(expected.get(b, -9), min(first[a], second[b]))
    scores, last = follow(first, second, shots, within, np.True_)
    assert {last[row]: scores[row] for row in best_rows(scores)} == pytest.approx(expected)


def test_offers_lie_between_the_right_and_the_wrong():
    verdicts = np.zeros(1000, np.int8)
    verdicts[[0, 10, 40]], verdicts[[90, 500]] = POSITIVE, NEGATIVE
    offered = worth_marking(-np.arange(1000.0), verdicts, np.arange(1000) // 4, 6)
    assert len(set(offered // 4)) == 6
    assert (offered < 120).all()
    assert not verdicts[offered].any()
