"""``aia review``: a page on this machine, on which a person teaches keywords by answering questions."""
