"""jaxdet's own box pooling written in PyTorch, so that the libraries are compared and not only the algorithms."""

import torch


def box_features(maps: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
    def along(axis: int, length: int) -> torch.Tensor:
        shares = (torch.arange(14, device=maps.device) + 0.5) / 14
        points = length * torch.lerp(boxes[..., axis, None], boxes[..., axis + 2, None], shares) - 0.5
        cells = torch.arange(length, device=maps.device)
        return (1 - (points.clamp(0, length - 1)[..., None] - cells).abs()).relu().mean(2)

    return (along(1, maps.shape[1])[..., None] * along(0, maps.shape[2])[..., None, :]).flatten(2) @ maps.flatten(1, 2)


def pool_boxes(vectors: torch.Tensor, boxes: torch.Tensor, image_aspect: float = 1.0) -> torch.Tensor:
    width, height = (boxes[..., 2:] - boxes[..., :2]).unbind(-1)
    width = width * image_aspect
    spatial = (1.5 * (boxes[..., 1] + boxes[..., 3])).clamp(0, 2).long()
    size = 3 * (width * height).argsort().argsort() // boxes.shape[1]
    aspect = 1 + (width > 4 / 3 * height).long() - (height > 4 / 3 * width).long()
    pooled = vectors.new_zeros(len(vectors), 10, vectors.shape[-1])
    for first, part in ((1, spatial), (4, size), (7, aspect)):
        pooled.scatter_reduce_(1, (first + part)[..., None].expand_as(vectors), vectors, "amax")
    pooled[:, 0] = pooled[:, 1:4].amax(1)
    return pooled
