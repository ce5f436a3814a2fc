"""Tiny checkpoints with random weights, under the names that transformers saves. They need no PyTorch."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.ndimage import gaussian_filter
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WIDTH = 32
CLASSES = ["N/A", "person", "car", "traffic light"]
WORDS = ["<pad>", "<eos>", "<unk>", "a", "red", "car", "dog"]


def pictures(count, height, width, seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(count, height, width, 3)), (0, 2, 2, 0))
    return (128 + 60 * noise / noise.std()).clip(0, 255).astype(np.uint8)


class Tensors(dict):
    def __init__(self):
        self.random = np.random.default_rng(0)

    def normal(self, name, *shape, mean=0.0, spread=1.0):
        self[name] = self.random.normal(mean, spread, shape).astype(np.float32)

    def linear(self, name, out, *inputs, bias=True):
        self.normal(f"{name}.weight", out, *inputs, spread=np.prod(inputs) ** -0.5)
        if bias:
            self.normal(f"{name}.bias", out, spread=0.1)

    def norm(self, name, width=WIDTH):
        self.normal(f"{name}.weight", width, mean=1, spread=0.1)
        self.normal(f"{name}.bias", width, spread=0.1)

    def convolution(self, name, out, inputs, size):
        self.linear(f"{name}.convolution", out, inputs, size, size, bias=False)
        self.norm(f"{name}.normalization", out)
        self.normal(f"{name}.normalization.running_mean", out, spread=0.1)
        self.normal(f"{name}.normalization.running_var", out, mean=0.7, spread=0.1)

    def attention(self, name):
        for role in ("q", "k", "v", "out"):
            self.linear(f"{name}.{role}_proj", WIDTH, WIDTH)

    def mlp(self, name):
        self.linear(f"{name}.fc1", 2 * WIDTH, WIDTH)
        self.linear(f"{name}.fc2", WIDTH, 2 * WIDTH)

    def resnet(self, prefix, kind):
        widths, depths, inputs = [16, 16, 32, 32], [1, 2, 1, 1], 8
        self.convolution(f"{prefix}embedder.embedder", inputs, 3, 7)
        for stage, (out, depth) in enumerate(zip(widths, depths, strict=True)):
            for block in range(depth):
                name, inner = f"{prefix}encoder.stages.{stage}.layers.{block}", out // 4
                bottleneck = [(inner, inputs, 1), (inner, inner, 3), (out, inner, 1)]
                for index, shape in enumerate([(out, inputs, 3), (out, out, 3)] if kind == "basic" else bottleneck):
                    self.convolution(f"{name}.layer.{index}", *shape)
                if block == 0:
                    self.convolution(f"{name}.shortcut", out, inputs, 1)
                inputs = out
        return {
            "model_type": "resnet",
            "layer_type": kind,
            "embedding_size": 8,
            "hidden_sizes": widths,
            "depths": depths,
        }

    def save(self, folder, config, **preprocessor):
        folder.mkdir(exist_ok=True)
        save_file(dict(self), folder / "model.safetensors", {"format": "pt"})
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
        return folder


def write_resnet(folder, kind="bottleneck"):
    tensors = Tensors()
    return tensors.save(folder, tensors.resnet("resnet.", kind))


def write_detr(folder):
    tensors = Tensors()
    backbone = tensors.resnet("model.backbone.conv_encoder.model.", "bottleneck") | {"out_features": ["stage4"]}
    config = {"model_type": "detr", "backbone_config": backbone, "d_model": WIDTH, "num_queries": 6}
    tensors.linear("model.input_projection", WIDTH, 32, 1, 1)
    tensors.normal("model.query_position_embeddings.weight", 6, WIDTH, spread=3)
    for side, attentions, count in (("encoder", ["self_attn"], 1), ("decoder", ["self_attn", "encoder_attn"], 2)):
        config |= {f"{side}_layers": count, f"{side}_attention_heads": 2 * count, f"{side}_ffn_dim": 2 * WIDTH}
        for layer in (f"model.{side}.layers.{index}" for index in range(count)):
            for attention in attentions:
                tensors.attention(f"{layer}.{attention}")
                tensors.norm(f"{layer}.{attention}_layer_norm")
            tensors.mlp(layer)
            tensors.norm(f"{layer}.final_layer_norm")
    tensors.norm("model.decoder.layernorm")
    tensors.linear("class_labels_classifier", len(CLASSES) + 1, WIDTH)
    for index, out in enumerate([WIDTH, WIDTH, 4]):
        tensors.linear(f"bbox_predictor.layers.{index}", out, WIDTH)
    return tensors.save(folder, config | {"id2label": dict(enumerate(CLASSES))})


def write_siglip(folder):
    tensors = Tensors()
    for tower, positions, last_norm in (("vision_model", 16, "post_layernorm"), ("text_model", 8, "final_layer_norm")):
        tensors.normal(f"{tower}.embeddings.position_embedding.weight", positions, WIDTH)
        tensors.norm(f"{tower}.{last_norm}")
        for layer in (f"{tower}.encoder.layers.{index}" for index in range(2)):
            tensors.attention(f"{layer}.self_attn")
            tensors.mlp(f"{layer}.mlp")
            tensors.norm(f"{layer}.layer_norm1")
            tensors.norm(f"{layer}.layer_norm2")
    tensors.linear("vision_model.embeddings.patch_embedding", WIDTH, 3, 8, 8)
    tensors.normal("vision_model.head.probe", 1, 1, WIDTH)
    tensors.normal("vision_model.head.attention.in_proj_weight", 3 * WIDTH, WIDTH, spread=0.2)
    tensors.normal("vision_model.head.attention.in_proj_bias", 3 * WIDTH, spread=0.1)
    tensors.linear("vision_model.head.attention.out_proj", WIDTH, WIDTH)
    tensors.norm("vision_model.head.layernorm")
    tensors.mlp("vision_model.head.mlp")
    tensors.normal("text_model.embeddings.token_embedding.weight", len(WORDS), WIDTH)
    tensors.linear("text_model.head", WIDTH, WIDTH)
    tensors.normal("logit_scale", 1)
    tensors.normal("logit_bias", 1)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = {
        "model_type": "siglip",
        "vision_config": sizes | {"image_size": 32, "patch_size": 8},
        "text_config": sizes | {"vocab_size": len(WORDS), "max_position_embeddings": 8},
    }
    tensors.save(folder, config, image_mean=[0.5] * 3, image_std=[0.5] * 3, size={"height": 32, "width": 32})
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A <eos>", special_tokens=[("<eos>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))
    return folder
