"""Files of boxes, one module a format."""

from jaxdet.formats.boxfile import BoxFile
from jaxdet.formats.options import Format, ReadOptions
from jaxdet.formats.reading import read_boxes
from jaxdet.formats.writing import format_of, output_path, write_boxes

__all__ = ["BoxFile", "Format", "ReadOptions", "format_of", "output_path", "read_boxes", "write_boxes"]
