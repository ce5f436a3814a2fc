"""A small detector trained for one video, from nothing but that video."""
