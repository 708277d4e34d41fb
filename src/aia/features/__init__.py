"""Extractors: from a picture to named vectors."""
