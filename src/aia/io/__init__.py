"""aia's own files, and files of features."""
