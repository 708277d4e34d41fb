"""Methods that see an image as a bag of segments, and so can say where a keyword is."""
