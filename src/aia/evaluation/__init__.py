"""Measures of annotation and retrieval."""
