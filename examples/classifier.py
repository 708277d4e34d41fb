"""Classifies photos by their Fisher vectors, with a linear SVM."""

from collection import training_and_test_photos
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from aia.sklearn import DenseFeatures

training, test = training_and_test_photos(__doc__)

model = make_pipeline(DenseFeatures("fisher", size=32, space="opponent"), LinearSVC(C=10))
model.fit([photo.pixels for photo in training], [photo.label for photo in training])

accuracy = model.score([photo.pixels for photo in test], [photo.label for photo in test])
print(f"The class is right for {accuracy:.0%} of the test photos.")
