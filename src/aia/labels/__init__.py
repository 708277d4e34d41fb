"""Which image has which keywords: tables, COCO and folders."""
