"""SigLIP's text tower, with its tokeniser."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int
from tokenizers import Tokenizer

from jaxdet.hardware import compute_dtype
from jaxdet.models.batching import Batched
from jaxdet.models.checkpoint import Weights, damaged, read_settings
from jaxdet.models.hub import model_file
from jaxdet.models.layers import Linear, parameter
from jaxdet.models.siglip import SIGLIP, Encoder, Tokens, TowerSettings, open_tower, unit


class TextTower(nnx.Module):
    """From token vectors to a unit embedding. As in training, padding is not masked and the last position is read."""

    def __init__(self, weights: Weights, settings: TowerSettings) -> None:
        self.positions = parameter(weights["embeddings.position_embedding.weight"][None])
        self.encoder = Encoder(weights, "final_layer_norm", settings)
        self.head = Linear.load(weights / "head")

    def __call__(self, vectors: Tokens) -> Float[Array, "batch width"]:
        return unit(self.head(self.encoder(vectors + self.positions)[:, -1]))


@dataclass(frozen=True)
class TextEmbedder:
    """Call it with texts. The table of token vectors, which is most of SigLIP 2's file, stays on disk."""

    tokenizer: Tokenizer
    weights: Weights
    tower: Batched

    def tokenise(self, text: str) -> Int[np.ndarray, " tokens"]:
        # The models were trained on lower case, which SigLIP 2's tokeniser does not enforce.
        return np.array(self.tokenizer.encode(text.lower()).ids)

    def __call__(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        vectors = (self.weights.rows("embeddings.token_embedding.weight", self.tokenise(text)) for text in texts)
        return np.array(list(self.tower(vectors)), np.float32).reshape(len(texts), len(self.weights["head.bias"]))


def load_text_embedder(model: str | Path = SIGLIP, *, dtype: DTypeLike | None = None) -> TextEmbedder:
    """Load by Hub name or from a folder. The type defaults to the hardware's fastest."""
    weights, settings = open_tower(model, "text", dtype or compute_dtype())
    tower = TextTower(weights, settings)
    path = model_file(model, "tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The only class that tokenizers raises.
        raise damaged(path, error) from None
    padding = read_settings(model, "tokenizer_config.json")["pad_token"]
    length = tower.positions.shape[1]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_token=padding, pad_id=tokenizer.token_to_id(padding))
    return TextEmbedder(tokenizer, weights, Batched(TextTower.__call__, tower, batch_size=1))
