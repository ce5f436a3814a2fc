"""Showing people what changed: the report of an adaptation, and boxes drawn on video."""
