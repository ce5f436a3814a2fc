"""Average precision of boxes and of rankings."""
