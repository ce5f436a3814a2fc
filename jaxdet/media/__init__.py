"""Decoding video and stills, and cutting crops."""
