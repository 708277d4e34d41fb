"""Small solvers and transforms that know nothing of images or keywords."""
