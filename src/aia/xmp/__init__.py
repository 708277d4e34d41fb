"""Keywords and other metadata, in photos and their sidecars."""
