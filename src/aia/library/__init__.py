"""Folders of photos: walking, cached scores and search."""
