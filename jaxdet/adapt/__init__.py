"""Adapting a detector to one video."""
