"""The endings of image files' names."""

_RAW = "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_OTHER = "jpg jpeg jpe jfif mpo png tif tiff webp gif bmp avif heic heif hif jxl"
RAW_EXTENSIONS = frozenset(_RAW.split())
EXTENSIONS = RAW_EXTENSIONS.union(_OTHER.split())


def extension(name: str) -> str:
    _, dot, last = name.rpartition(".")
    return last.lower() if dot else ""
