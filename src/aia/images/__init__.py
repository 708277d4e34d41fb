"""From bytes to upright sRGB, and the picture at its working size."""
