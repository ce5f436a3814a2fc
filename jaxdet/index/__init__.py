"""Indexing video by what it shows: shots, box pooling, concepts and search."""
