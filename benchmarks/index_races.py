"""Box pooling against torchvision, and many SVMs against scikit-learn, on synthetic input."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
from harness import Contender, Race

from jaxdet.hardware import on_cpu
from jaxdet.index.pooling import box_features, pool_boxes
from jaxdet.svm import fit_svm

MAP_SHAPE, BOXES = (15, 20, 2048), 100
EXAMPLES, WIDTH, CONCEPTS, C = 4000, 768, 20, 1.0


@jax.jit
@jax.vmap
def _pool(maps: jax.Array, xyxy: jax.Array, mask: jax.Array) -> jax.Array:
    return pool_boxes(box_features(maps, xyxy), xyxy, mask)


def box_pooling() -> Race:
    """From DETR's last map and 100 boxes to the ten pooled vectors of an image."""
    import pooling_torch
    import torch
    from torchvision.ops import roi_align

    rng, batch, device = np.random.default_rng(0), 2 if on_cpu() else 64, "cpu" if on_cpu() else "cuda"
    maps = rng.random((batch, *MAP_SHAPE), np.float32)
    xyxy = np.sort(rng.random((batch, BOXES, 2, 2), np.float32), axis=2).reshape(batch, BOXES, 4)
    ours = partial(_pool, *jax.device_put((maps, xyxy, np.ones((batch, BOXES), bool))))
    planes, boxes = (
        torch.from_numpy(maps).permute(0, 3, 1, 2).contiguous().to(device),
        torch.from_numpy(xyxy).to(device),
    )
    cells = list(boxes * boxes.new_tensor(MAP_SHAPE[1::-1] * 2))

    channels_last = torch.from_numpy(maps).to(device)

    def aligned(bins: int, samples: int) -> torch.Tensor:
        return roi_align(planes, cells, bins, 1, samples, aligned=True).mean((2, 3)).view(batch, BOXES, -1)

    multiplied = partial(pooling_torch.box_features, channels_last, boxes)

    @torch.inference_mode()
    def theirs(features: Callable[[], torch.Tensor]) -> torch.Tensor:
        pooled = pooling_torch.pool_boxes(features(), boxes)
        if device == "cuda":
            torch.cuda.synchronize()
        return pooled

    peers = [
        Contender(
            "torchvision",
            f"{bins}x{bins} bins of {samples}x{samples}",
            partial(theirs, partial(aligned, bins, samples)),
            batch,
        )
        for bins, samples in ((7, 2), (1, 14))
    ] + [Contender("PyTorch", "one matrix product", partial(theirs, multiplied), batch)]
    return Race(
        Contender("jaxdet", "float32", ours, batch),
        peers,
        lambda a, b: np.testing.assert_allclose(a, b.cpu(), atol=1e-4),
    )


def svm() -> Race:
    """Concepts that overlap, on unit vectors with a falling spectrum, as embeddings have."""
    from joblib import Parallel, delayed
    from sklearn.svm import LinearSVC

    rng = np.random.default_rng(0)
    positive = rng.random((CONCEPTS, EXAMPLES)) < 0.05
    x = (rng.normal(size=(EXAMPLES, WIDTH)) + 0.3 * positive.T @ rng.normal(size=(CONCEPTS, WIDTH))) / np.arange(
        1, WIDTH + 1
    ) ** 0.4
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y = np.where(positive, 1.0, -1.0)

    def objective(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        weights, bias = np.asarray(weights, float), np.asarray(bias, float)
        slack = (1 - y * (weights @ x.T + bias[:, None])).clip(0)
        return ((weights**2).sum(1) + bias**2) / 2 + C * (slack**2).sum(1)

    def theirs(dual: bool, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        fit = delayed(lambda labels: LinearSVC(C=C, dual=dual, tol=tolerance).fit(x, labels))
        models = Parallel(-1, prefer="threads")(map(fit, y))
        return np.concatenate([model.coef_ for model in models]), np.concatenate([model.intercept_ for model in models])

    ours = partial(fit_svm, *jax.device_put((x.astype(np.float32), y.astype(np.float32))), c=C)
    best = objective(*ours(tolerance=1e-6))

    def close(result: tuple, slack: float = 1e-3) -> bool:
        return bool((objective(*result) < best * (1 + slack)).all())

    def peers() -> Iterator[Contender]:
        """Each solver at the loosest tolerance that comes within 0.1% of the optimum."""
        for dual, tolerances in ((True, (1, 0.3, 0.1, 0.01)), (False, (0.1, 0.03, 0.01, 1e-3, 1e-4))):
            tolerance = next(tolerance for tolerance in tolerances if close(theirs(dual, tolerance)))
            yield Contender(
                "scikit-learn", f"dual={dual}, tol={tolerance}, all cores", partial(theirs, dual, tolerance)
            )

    def check(*results: tuple) -> None:
        # Wider, because liblinear's threads share one random generator and no two runs are alike.
        assert all(close(result, 3e-3) for result in results)

    own = next(tolerance for tolerance in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5) if close(ours(tolerance=tolerance)))
    return Race(Contender("jaxdet", f"tolerance={own}", partial(ours, tolerance=own)), peers(), check)
