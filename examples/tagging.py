"""Learns keywords from tagged photos, and then tags unseen ones."""

import tempfile
from pathlib import Path

from collection import training_and_test_photos

import aia

training, test = training_and_test_photos(__doc__)

model = aia.Annotator()  # "balanced" and "accurate" are the presets for everyday photos
model.fit([photo.pixels for photo in training], [photo.keywords for photo in training])

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder, "example.aia"))
    model = aia.load(Path(folder, "example.aia"))

for photo in test[:5]:
    keywords = [f"{word} {confidence:.2f}" for word, confidence in model.annotate(photo.pixels)]
    print(f"{photo.name}: {', '.join(keywords) or 'no keyword is likely enough'}")

scores = model.scores([photo.pixels for photo in test])
best_words = [model.vocabulary[column] for column in scores.argmax(axis=1)]
right = sum(word in photo.keywords for word, photo in zip(best_words, test, strict=True))
print(f"The best keyword is right for {right / len(test):.0%} of the test photos.")
