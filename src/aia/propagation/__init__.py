"""Methods that carry words over from similar training images."""
