"""Pretrained DETR, ResNet and SigLIP in Flax, and the loading of their weights."""
