"""Self-contained HTML pages of images and their keywords."""

from aia.report.page import MAX_PHOTOS, check_page_path, write_evaluation_page, write_page

__all__ = ["MAX_PHOTOS", "check_page_path", "write_evaluation_page", "write_page"]
