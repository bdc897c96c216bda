"""Other libraries' colour clustering, each from an 8-bit RGB image to a label for every pixel."""

import cv2
import faiss
import numpy as np
import skfuzzy
from sklearn.cluster import KMeans


def _pixels(image):
    return image.reshape(-1, 3).astype(np.float32)


def faiss_kmeans(image, k):
    pixels = _pixels(image)
    model = faiss.Kmeans(3, k)
    model.train(pixels)
    return model.index.search(pixels, 1)[1].reshape(image.shape[:2])


def sklearn_kmeans(image, k):
    return KMeans(k, random_state=0).fit_predict(_pixels(image)).reshape(image.shape[:2])


def opencv_kmeans(image, k):
    cv2.setNumThreads(1)
    cv2.setRNGSeed(0)
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 100, 0.2)
    return cv2.kmeans(_pixels(image), k, None, stop, 1, cv2.KMEANS_PP_CENTERS)[1].reshape(image.shape[:2])


def skfuzzy_cmeans(image, k, seed=0):
    memberships = skfuzzy.cmeans(_pixels(image).T, k, m=2, error=0.005, maxiter=100, seed=seed)[1]
    return memberships.argmax(axis=0).reshape(image.shape[:2])
