"""The edge of each command: read files, call the maths, write files."""
