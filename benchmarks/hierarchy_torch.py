"""The paper's hierarchy and its training step in PyTorch, written from the equations."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from jaxdet.adapt.hierarchy import Level
from jaxdet.adapt.kernels import POOL, pooled_length
from jaxdet.adapt.losses import GROUP, ROOT_FLOOR
from jaxdet.adapt.settings import LevelSettings
from jaxdet.adapt.training import Batch, TrainState, step_sizes

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high")
torch._dynamo.config.recompile_limit = 64


def tensor(array: object, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.tensor(np.asarray(array, np.float32)).to(DEVICE, dtype)


def finished(output: torch.Tensor) -> torch.Tensor:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return output


def forward(levels: Sequence[Level], dtype: torch.dtype) -> Callable[[torch.Tensor], torch.Tensor]:
    """From crops to the last level's pooled maps, channels last throughout and with the root after the maximum."""
    means = [tensor(level.mean)[:, None, None] for level in levels]
    kernels = [
        tensor(level.kernel, dtype).permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        for level in levels
    ]

    def run(crops: torch.Tensor) -> torch.Tensor:
        maps = crops.permute(0, 3, 1, 2)
        for mean, kernel in zip(means, kernels, strict=True):
            responses = functional.conv2d((maps - mean).to(dtype), kernel)
            first, *others = (responses * responses).chunk(GROUP, 1)
            energy = sum(others, first)
            rows, columns = map(pooled_length, energy.shape[2:])
            energy = functional.max_pool2d(energy[:, :, : POOL * rows, : POOL * columns], POOL, ceil_mode=True)
            maps = (energy.float() + ROOT_FLOOR).sqrt()
        return maps.permute(0, 2, 3, 1)

    return run


def trainer(
    state: TrainState, batch: Batch, corners: np.ndarray, settings: LevelSettings, dtype: torch.dtype, compiled: bool
) -> Callable[[], torch.Tensor]:
    """A function that takes one Adam step and returns the loss before it."""
    params = filters, classifier = [tensor(param).requires_grad_() for param in state.params]
    mean, whitening = map(tensor, state.whitening)
    groups = [{"params": [param], "lr": -rate} for param, rate in zip(params, step_sizes(state, settings), strict=True)]
    optimizer = torch.optim.Adam(groups, fused=True)
    maps, places = torch.tensor(np.asarray(batch.maps)).to(DEVICE), tensor(corners, torch.long)
    one_hot = tensor(np.eye(2)[np.asarray(batch.labels)])
    images = torch.arange(len(maps), device=DEVICE)[:, None, None, None]
    down, across = (torch.arange(side, device=DEVICE) for side in settings.patch)

    def loss() -> torch.Tensor:
        patches = maps[images, places[..., 0, None, None] + down[:, None], places[..., 1, None, None] + across] - mean
        with torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32):
            x = (patches.reshape(-1, len(whitening)) @ whitening).reshape(*patches.shape[:2], -1)
            h = x @ filters.T
            error = x - h @ filters
        p = (h.float().square().unflatten(-1, (GROUP, -1)).sum(-2) + ROOT_FLOOR).sqrt()
        generative = (error.float().square().sum(-1) + settings.sparsity * p.sum(-1)).mean()
        guess = ((p.mean(1) - p.mean((0, 1))) @ classifier).softmax(-1)
        return generative + settings.discrimination * (guess - one_hot).abs().sum(-1).mean()

    compute = torch.compile(loss, dynamic=False) if compiled else loss

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        value = compute()
        value.backward()
        optimizer.step()
        return value.detach()

    return step
