import numpy as np
import pytest
from sklearn.svm import LinearSVC

from jaxdet.svm import decision, fit_svm


def problems(examples, features, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(0.3, 1, (examples, features)) / np.sqrt(features)
    noisy = rng.normal(size=(3, features)) @ x.T + rng.normal(0, 0.3, (3, examples))
    labels = np.where(noisy > np.quantile(noisy, 0.8, axis=1, keepdims=True), 1, -1)
    return x, labels, rng.uniform(0.2, 2, labels.shape)


@pytest.mark.parametrize("shape", [(200, 20), (50, 300)], ids=["tall", "wide"])
@pytest.mark.parametrize("balanced", [False, True])
def test_equals_scikit_learn(shape, balanced):
    x, labels, weights = problems(*shape)
    costs = np.array([0.1, 1, 10])
    ours = decision(fit_svm(x, labels, weights, c=costs, balanced=balanced), x)
    for y, weight, c, scores in zip(labels, weights, costs, ours, strict=True):
        classes = {side: weight.sum() / (2 * weight[y == side].sum()) for side in (-1, 1)} if balanced else None
        oracle = LinearSVC(C=c, class_weight=classes, tol=1e-9, dual=False).fit(x, y, sample_weight=weight)
        np.testing.assert_allclose(scores, oracle.decision_function(x), atol=5e-3)


def test_a_zero_weight_equals_leaving_the_example_out():
    x, labels, weights = problems(200, 20)
    weights[:, 150:] = 0
    masked, subset = fit_svm(x, labels, weights), fit_svm(x[:150], labels[:, :150], weights[:, :150])
    np.testing.assert_allclose(masked.weights, subset.weights, atol=2e-3)


@pytest.mark.parametrize("shape", [(200, 20), (50, 300)], ids=["tall", "wide"])
def test_empty_and_one_sided_problems_are_safe(shape):
    x, labels, weights = problems(*shape)
    weights[0], labels[1] = 0, 1
    scores = np.asarray(decision(fit_svm(x, labels, weights, balanced=True), x))
    assert (scores[0] == 0).all() and (scores[1] > 0).all() and np.isfinite(scores).all()


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"\(problems, 4\), got \(4,\)"):
        fit_svm(np.ones((4, 2)), np.ones(4))
