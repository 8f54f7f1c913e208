"""Everyday scikit-learn pipelines, each with its columns, and a table to fit them on."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn import preprocessing as p
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.compose import make_column_transformer as columns
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline as chain


def table(rows, seed):
    """Made-up customers. Returns the table, class labels and positive amounts."""
    r = np.random.default_rng(seed)
    start = 1.7e9 + r.integers(0, 30_000_000, rows)
    frame = pd.DataFrame(
        {
            "age": r.integers(18, 90, rows),
            "income": r.lognormal(10, 1, rows),
            "rate": r.random(rows).round(1),
            "gap": np.where(r.random(rows) < 0.2, np.nan, r.normal(size=rows)),
            "city": r.choice(
                ["Paris", "Oslo", "São Paulo", "Lee, MA", "Bex"],
                rows,
                p=[0.4, 0.3, 0.15, 0.13, 0.02],
            ),
            "plan": r.choice(np.array(["free", "pro", "team", np.nan], object), rows),
            "tier": pd.Categorical(r.choice(["low", "mid", "high"], rows)),
            "member": r.random(rows) < 0.5,
            "rooms": r.integers(1, 6, rows),
            "day": r.choice([20240101, 20240102, 20240103], rows),
            "start": start,
            "end": start + r.integers(10, 300, rows),
        }
    )
    z = (frame.age - 50) / 20 + (frame.city == "Oslo") + frame.gap.isna() + 2 * frame.rate - 1.5
    return frame, np.where(z > 0, "yes", "no"), np.exp(z / 2).to_numpy()


def mlp(seed=0):
    return MLPClassifier((8,), max_iter=60, learning_rate_init=0.03, random_state=seed)


def regressor():
    return MLPRegressor(
        hidden_layer_sizes=(8,), max_iter=60, learning_rate_init=0.03, random_state=0
    )


NUMBERS = ["age", "income", "rate"]
scale = p.StandardScaler


def encoded(encoder, *names):
    return chain(columns((scale(), NUMBERS), (encoder, list(names))), mlp()), [*NUMBERS, *names]


def numeric(*steps):
    return chain(*steps, scale(), mlp()), NUMBERS


def headed(head):
    return chain(scale(), head), NUMBERS


PIPELINES = {
    "everyday": (
        chain(
            columns(
                (
                    chain(SimpleImputer(strategy="median", add_indicator=True), scale()),
                    [*NUMBERS, "gap"],
                ),
                (
                    chain(
                        SimpleImputer(strategy="most_frequent"),
                        p.OneHotEncoder(handle_unknown="ignore"),
                    ),
                    ["city", "plan", "tier"],
                ),
                ("passthrough", ["member"]),
            ),
            mlp(),
        ),
        [*NUMBERS, "gap", "city", "plan", "tier", "member"],
    ),
    "one-hot-missing": encoded(p.OneHotEncoder(drop="first"), "plan"),
    "one-hot-infrequent": encoded(
        p.OneHotEncoder(min_frequency=20, handle_unknown="infrequent_if_exist"), "city"
    ),
    "one-hot-large-codes": encoded(p.OneHotEncoder(), "day"),
    "impute-text": encoded(
        chain(SimpleImputer(strategy="constant", fill_value="none"), p.OneHotEncoder()), "plan"
    ),
    "ordinal": encoded(p.OrdinalEncoder(encoded_missing_value=-2), "plan"),
    "ordinal-numbers": encoded(p.OrdinalEncoder(), "rooms"),
    "target": encoded(p.TargetEncoder(), "city", "day"),
    "binarizer": numeric(p.Binarizer(threshold=0.3)),
    "uniform-bins": numeric(p.KBinsDiscretizer(10, encode="ordinal", strategy="uniform")),
    "default-bins": (chain(p.KBinsDiscretizer(4), mlp()), NUMBERS),
    "quantile": numeric(p.QuantileTransformer()),
    "quantile-normal": numeric(p.QuantileTransformer(output_distribution="normal")),
    "power": numeric(p.PowerTransformer()),
    "log1p": numeric(p.FunctionTransformer(np.log1p)),
    "spline": numeric(p.SplineTransformer(4)),
    "polynomial-select": numeric(
        p.RobustScaler(), p.PolynomialFeatures(2), SelectKBest(k=5), PCA(3, whiten=True)
    ),
    "normalizer-max": numeric(scale(), p.Normalizer("max")),
    "log-target": (
        TransformedTargetRegressor(
            chain(scale(), regressor()), func=np.log1p, inverse_func=np.expm1
        ),
        NUMBERS,
    ),
    "scaled-target": (
        TransformedTargetRegressor(chain(scale(), regressor()), transformer=scale()),
        NUMBERS,
    ),
    "raw-timestamps": (linear_model.LinearRegression(), ["start", "end"]),
    "sgd": (linear_model.SGDClassifier(loss="log_loss", random_state=0), NUMBERS),
    "isotonic": headed(CalibratedClassifierCV(mlp(), cv=2, method="isotonic")),
    "sigmoid-calibration": headed(CalibratedClassifierCV(mlp(), cv=2)),
    "soft-voting": headed(ensemble.VotingClassifier([("a", mlp()), ("b", mlp(1))], voting="soft")),
    "bagging": headed(ensemble.BaggingClassifier(mlp(), 3, max_features=2, random_state=0)),
    "stacking": headed(ensemble.StackingClassifier([("a", mlp()), ("b", mlp(1))], cv=2)),
}
