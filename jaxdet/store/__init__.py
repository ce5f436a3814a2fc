"""An index on disk: a manifest, a Lance table of shots, and what it has been taught."""
