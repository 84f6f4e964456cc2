"""The colours of classes in previews, styles, label sheets and the web page."""

_COLOURS = ("#ffe600", "#ff3d9a", "#00e5ff", "#ff7a1a", "#6dff3d", "#b583ff", "#ff3b30", "#ffffff")


def class_colour(index: int) -> str:
    """Bright hues that are rare on the ground."""
    return _COLOURS[index % len(_COLOURS)]
