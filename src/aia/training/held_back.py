"""The reasons for which a keyword is held back, as a model's `quality` gives them."""

DATE = "date"
NAME = "name or place"
FEW_OCCASIONS = "few occasions"
NO_COUNTEREXAMPLES = "no counterexamples"
NOT_RECOGNISED = "not recognised"
FEW_ANSWERS = "few answers"
HARMFUL = "harmful on people"

LEAST_OCCASIONS = 3  # with a keyword, and without it
