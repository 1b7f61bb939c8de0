"""Classical models over classical features, named `model/features+features`."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost.sklearn import XGBClassifier

from tidegate.errors import TidegateError
from tidegate_training.models.skip_gram import learn_vectors
from tidegate_training.models.tokens import simplifier, split_words
from tidegate_training.recipe import Cleaning, Recipe

_VECTOR_SIZE = 100
_SENTENCE_END = re.compile(r"[.!?।]+")


def _words(text: str) -> list[str]:
    """scikit-learn's own pattern cuts Bangla words at every vowel sign."""
    return text.split()


def _spaced(texts: Sequence[str]) -> list[str]:
    return [" ".join(words) for words in split_words(texts, Cleaning())]


def _statistics(texts: Sequence[str]) -> NDArray[np.float64]:
    def row(text: str) -> list[float]:
        words, size = text.split(), len(text) or 1
        counts = [size, len(words), len(set(words)), len(_SENTENCE_END.findall(text))]
        counts += map(text.count, "!?,@#")
        kinds = (str.isupper, str.isdigit, str.isalpha, str.isspace)
        return [*map(math.log1p, counts), *(sum(map(kind, text)) / size for kind in kinds)]

    return np.array([row(text) for text in texts])


class _MeanVector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, texts: Sequence[str], targets: None = None) -> _MeanVector:
        sentences = split_words(texts, Cleaning())
        self.vectors_ = learn_vectors(sentences, _VECTOR_SIZE, self.seed)
        return self

    def transform(self, texts: Sequence[str]) -> NDArray[np.float32]:
        means = np.zeros((len(texts), _VECTOR_SIZE), np.float32)
        for row, words in enumerate(split_words(texts, Cleaning())):
            if found := [self.vectors_[word] for word in words if word in self.vectors_]:
                means[row] = np.mean(found / np.linalg.norm(found, axis=1, keepdims=True), axis=0)
        return means


def _counted(vectorizer: Any, **options: Any) -> Any:
    counter = vectorizer(tokenizer=_words, token_pattern=None, **options)
    return make_pipeline(FunctionTransformer(_spaced), counter)


FEATURES: dict[str, Callable[[int], Any]] = {
    "bow": lambda seed: _counted(CountVectorizer, dtype=np.float32),
    "tfidf_word": lambda seed: _counted(TfidfVectorizer, ngram_range=(1, 2), sublinear_tf=True),
    "tfidf_char": lambda seed: TfidfVectorizer(
        analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True, min_df=2
    ),
    # Scaled from 0, since naive Bayes takes no negative value beside counts.
    "statistics": lambda seed: make_pipeline(
        FunctionTransformer(_statistics), MinMaxScaler(clip=True)
    ),
    "word2vec": lambda seed: make_pipeline(_MeanVector(seed), MinMaxScaler(clip=True)),
}

MODELS: dict[str, Callable[[int, bool], Any]] = {
    "nb": lambda seed, counts: MultinomialNB(alpha=0.1) if counts else GaussianNB(),
    "lr": lambda seed, counts: LogisticRegression(alpha=0.1, max_iter=1000),
    "svm": lambda seed, counts: CalibratedClassifierCV(
        LinearSVC(C=0.5, random_state=seed), cv=3, ensemble=False
    ),
    "knn": lambda seed, counts: KNeighborsClassifier(weights="distance"),
    "tree": lambda seed, counts: DecisionTreeClassifier(random_state=seed),
    "forest": lambda seed, counts: RandomForestClassifier(random_state=seed, n_jobs=-1),
    "xgboost": lambda seed, counts: XGBClassifier(random_state=seed),
}


class Baseline:
    def __init__(self, name: str, recipe: Recipe) -> None:
        model, _, features = name.partition("/")
        if model not in MODELS or not set(features.split("+")) <= FEATURES.keys():
            raise TidegateError(
                f"the baseline {name} is not MODEL/FEATURES, with a model of {', '.join(MODELS)} "
                f"and features of {', '.join(FEATURES)}"
            )
        self.name = name
        self._recipe = recipe
        self._model = partial(MODELS[model], recipe.seed)
        self._features = make_union(*(FEATURES[kind](recipe.seed) for kind in features.split("+")))
        self._fitted: list[Any] = []

    def fit(self, texts: Sequence[str], targets: NDArray[np.float32]) -> None:
        """One model for each label, on the rows that know it; or one for all exclusive classes."""
        known, answers = ~np.isnan(targets), (targets >= 0.5).astype(int)
        if self._recipe.task == "multiclass":
            known = np.all(known, axis=1, keepdims=True)
            answers = np.column_stack([1 - targets.sum(axis=1), targets]).argmax(1, keepdims=True)
        try:
            table = self._features.fit_transform(self._simplified(texts))
            self._fitted = [
                self._model(sparse.issparse(table)).fit(table[rows], column[rows])
                for rows, column in zip(known.T, answers.T, strict=True)
            ]
        except ValueError as error:
            raise TidegateError(f"the baseline {self.name} cannot be fitted: {error}") from None

    def score(self, texts: Sequence[str]) -> NDArray[np.float64]:
        table = self._features.transform(self._simplified(texts))
        return np.hstack([model.predict_proba(table)[:, 1:] for model in self._fitted])

    def _simplified(self, texts: Sequence[str]) -> Sequence[str]:
        for step in simplifier(self._recipe.cleaning):
            texts = [step.normalize_str(text) for text in texts]
        return texts
