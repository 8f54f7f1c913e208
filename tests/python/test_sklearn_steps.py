"""Each kind of step, with its parameters, against scikit-learn's own results."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from sklearn import (
    cluster,
    cross_decomposition,
    decomposition,
    ensemble,
    model_selection,
    multiclass,
    multioutput,
    naive_bayes,
    random_projection,
)
from sklearn import discriminant_analysis as discriminant
from sklearn import feature_selection as select
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.isotonic import IsotonicRegression
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC, LinearSVR
from sklearn_pipelines import mlp, regressor
from sklearn_support import assert_converts, assert_same, is_at_least, needs, quietly

import ffnn
from ffnn._sklearn.steps import STEPS

pytestmark = quietly

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(400, 5)) * [1, 2, 3, 1, 1] + [0, 5, -3, 0, 1]
# Repeated values put rows exactly on quantiles and bin edges.
ROWS[:, 3:] = ROWS[:, 3:].round(1)
ROWS[:, 4] = ROWS[:, 4].round().clip(0, 3)
X = ROWS[:200]
POSITIVE = abs(ROWS) + 0.5
SIGNAL = X[:, 0] + X[:, 1] / 2 - 2.5 + RANDOM.normal(size=200) / 2
AMOUNT = np.exp(SIGNAL / 2)
TWO = np.array(["no", "yes"], object)[(SIGNAL > 0).astype(int)]
THREE = np.digitize(SIGNAL, [-0.7, 0.7]) * 10
TAGS = (X[:, [0, 3, 1]] + RANDOM.normal(size=(200, 3)) > [0, 0, 5]).astype(int)
Logistic = linear.LogisticRegression


@pytest.fixture(autouse=True)
def seeded():
    """For the estimators that are given no random_state."""
    np.random.seed(0)


def each(name, cases):
    def describe(case):
        return re.sub(r"\s+", " ", repr(case))[:90]

    return pytest.mark.parametrize(name, cases, ids=describe)


@each(
    "step",
    [
        pre.StandardScaler(),
        pre.StandardScaler(with_mean=False),
        pre.StandardScaler(with_std=False),
        pre.StandardScaler(with_mean=False, with_std=False),
        pre.RobustScaler(unit_variance=True),
        pre.RobustScaler(with_centering=False),
        pre.RobustScaler(with_scaling=False),
        pre.MaxAbsScaler(),
        pre.MinMaxScaler(),
        pre.MinMaxScaler((-2, 3), clip=True),
        *(pre.Normalizer(norm) for norm in ("l1", "l2", "max")),
        pre.Binarizer(),
        pre.Binarizer(threshold=0.3),
        pre.PolynomialFeatures(3),
        pre.PolynomialFeatures((2, 3), interaction_only=True, include_bias=False),
        pre.PolynomialFeatures(0),
        pre.PowerTransformer(),
        pre.PowerTransformer(standardize=False),
        pre.QuantileTransformer(),
        pre.QuantileTransformer(n_quantiles=7),
        pre.QuantileTransformer(n_quantiles=1),
        pre.QuantileTransformer(output_distribution="normal"),
        *(pre.KBinsDiscretizer(6, strategy=s) for s in ("uniform", "quantile", "kmeans")),
        pre.KBinsDiscretizer([2, 3, 17, 8, 9], encode="ordinal"),
        pre.KBinsDiscretizer(encode="onehot-dense", dtype=np.float32),
        *(
            pre.SplineTransformer(degree=degree, extrapolation=way)
            for degree in (1, 2, 3)
            for way in ("constant", "linear", "continue", "periodic")
        ),
        pre.SplineTransformer(degree=0, extrapolation="continue"),
        pre.SplineTransformer(7, knots="quantile", include_bias=False),
        pre.SplineTransformer(sparse_output=True),
        pre.FunctionTransformer(),
        pre.FunctionTransformer(np.clip, kw_args={"a_min": -1, "a_max": None}),
        decomposition.PCA(3),
        decomposition.PCA(3, whiten=True),
        decomposition.IncrementalPCA(2, whiten=True),
        decomposition.TruncatedSVD(3),
        decomposition.FastICA(3, random_state=0),
        decomposition.FactorAnalysis(2),
        *(decomposition.KernelPCA(2, kernel=k) for k in ("linear", "poly", "sigmoid", "cosine")),
        random_projection.GaussianRandomProjection(3, random_state=0),
        random_projection.SparseRandomProjection(3, random_state=0),
        NeighborhoodComponentsAnalysis(2, max_iter=2),
        select.SelectKBest(k=2),
        select.SelectPercentile(percentile=50),
        select.SelectFdr(),
        select.SelectFpr(),
        select.SelectFwe(),
        select.GenericUnivariateSelect(mode="k_best", param=3),
        select.VarianceThreshold(2),
        select.SelectFromModel(Logistic()),
        select.SequentialFeatureSelector(linear.Ridge(), n_features_to_select=2, cv=2),
        make_union(decomposition.PCA(2), pre.StandardScaler()),
        FeatureUnion(
            [("a", "passthrough"), ("b", "drop"), ("c", pre.Binarizer())],
            transformer_weights={"a": -2, "c": 0.5},
        ),
        make_column_transformer((pre.StandardScaler(), [4, 0]), remainder="passthrough"),
        make_column_transformer((pre.StandardScaler(), slice(1, None)), ("drop", [0])),
        make_column_transformer((pre.Binarizer(), [-1]), (pre.Normalizer(), [])),
        make_pipeline("passthrough", pre.StandardScaler(), "passthrough"),
        make_pipeline(pre.StandardScaler(), pre.KBinsDiscretizer(encode="ordinal")),
        make_pipeline(pre.PowerTransformer(), pre.KBinsDiscretizer(encode="ordinal")),
        make_pipeline(pre.QuantileTransformer(), pre.Binarizer(threshold=0.5)),
        make_pipeline(pre.FunctionTransformer(np.arcsinh), pre.QuantileTransformer()),
        make_pipeline(pre.KBinsDiscretizer(encode="ordinal"), pre.OneHotEncoder(drop="first")),
        make_pipeline(pre.KBinsDiscretizer(), pre.Binarizer()),
        make_pipeline(pre.KBinsDiscretizer(), pre.StandardScaler(with_mean=False)),
    ],
)
def test_a_transformer_gives_its_own_results(step):
    assert_converts(step.fit(X, THREE), ROWS, 5e-5)


@each(
    "step",
    [
        pre.PowerTransformer("box-cox"),
        TfidfTransformer(),
        TfidfTransformer(sublinear_tf=True, use_idf=False, norm="l1"),
        make_pipeline(pre.FunctionTransformer(np.log), pre.KBinsDiscretizer(9, encode="ordinal")),
        *(
            pre.FunctionTransformer(getattr(np, name))
            for name in re.findall(
                r"\w+",
                "log log2 log10 log1p exp exp2 expm1 sqrt cbrt tanh arcsinh sinh floor ceil sign "
                "abs negative square reciprocal sin cos",
            )
        ),
        pre.FunctionTransformer(special.expit, validate=True),
    ],
)
def test_a_transformer_of_positive_numbers_gives_its_own_results(step):
    assert_converts(step.fit(POSITIVE[:200]), POSITIVE)


@pytest.mark.parametrize("function", [np.log1p, np.expm1])
def test_log1p_and_expm1_are_accurate_near_zero(function):
    x = np.array([[0, 1e-30, -1e-12, 1e-7, 0.5]])
    model = ffnn.from_sklearn(pre.FunctionTransformer(function).fit(x))
    np.testing.assert_allclose(model(x), function(x), rtol=1e-6)


def test_a_kernel_centerer_gives_its_own_results():
    assert_converts(pre.KernelCenterer().fit(X[:5] @ X[:5].T), ROWS)


def members(*estimators):
    return [(f"member{index}", estimator) for index, estimator in enumerate(estimators)]


@each(
    "step",
    [
        discriminant.LinearDiscriminantAnalysis(),
        discriminant.LinearDiscriminantAnalysis("eigen", n_components=1),
        cluster.KMeans(4, random_state=0),
        cluster.MiniBatchKMeans(3, random_state=0),
        select.RFE(Logistic()),
        ensemble.VotingClassifier(members(Logistic(), mlp()), voting="soft"),
        ensemble.VotingClassifier(members(Logistic(), mlp())),
        ensemble.VotingRegressor(members(linear.Ridge(), linear.Lasso())),
        ensemble.StackingClassifier(members(Logistic(), LinearSVC()), cv=2),
    ],
)
def test_a_predictor_serves_as_a_transformer(step):
    assert_converts(make_pipeline(step, linear.Ridge()).fit(X, THREE), ROWS, 2e-4)


def test_clusters_are_labels():
    means = cluster.KMeans(4, random_state=0).fit(X)
    model = ffnn.from_sklearn(means)
    assert model.predict(ROWS).tolist() == means.predict(ROWS).tolist()
    np.testing.assert_allclose(model(ROWS), -means.transform(ROWS), rtol=1e-5)


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two classes", "three classes"])
@each(
    "classifier",
    [
        *(mlp().set_params(activation=name) for name in ("relu", "tanh", "logistic", "identity")),
        MLPClassifier((6, 5), max_iter=20, random_state=0),
        Logistic(),
        linear.LogisticRegressionCV(Cs=2, cv=2),
        *(
            linear.SGDClassifier(loss, random_state=0)
            for loss in ("hinge", "log_loss", "modified_huber")
        ),
        linear.Perceptron(),
        linear.RidgeClassifier(fit_intercept=False),
        linear.RidgeClassifierCV(),
        LinearSVC(),
        discriminant.LinearDiscriminantAnalysis(),
        discriminant.QuadraticDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(binarize=0.3),
        select.RFECV(Logistic(), cv=2),
        SelfTrainingClassifier(Logistic()),
        model_selection.GridSearchCV(Logistic(), {"C": [1, 2]}, cv=2),
        model_selection.RandomizedSearchCV(Logistic(), {"C": [1, 2]}, cv=2),
        model_selection.HalvingGridSearchCV(Logistic(), {"C": [1, 2]}, cv=2),
        *(
            CalibratedClassifierCV(inner, cv=2, method=method)
            for inner in (mlp(), LinearSVC(), naive_bayes.GaussianNB())
            for method in ("sigmoid", "isotonic")
        ),
        CalibratedClassifierCV(Logistic(), cv=2, ensemble=False),
        ensemble.VotingClassifier(
            members(mlp(), "drop", Logistic()), voting="soft", weights=[1, 5, 2]
        ),
        ensemble.VotingClassifier(members(mlp(), LinearSVC(), naive_bayes.GaussianNB(), mlp(1))),
        ensemble.BaggingClassifier(mlp(), 3, bootstrap_features=True, random_state=0),
        ensemble.BaggingClassifier(LinearSVC(), 5, max_features=3, random_state=0),
        ensemble.StackingClassifier(members(mlp(), "drop", LinearSVC()), passthrough=True, cv=2),
        ensemble.StackingClassifier(
            members(mlp(), Logistic()), LinearSVC(), stack_method="predict", cv=2
        ),
        ensemble.AdaBoostClassifier(Logistic(), n_estimators=5, random_state=0),
        *(
            wrapper(inner)
            for wrapper in (multiclass.OneVsRestClassifier, multiclass.OneVsOneClassifier)
            for inner in (Logistic(), LinearSVC(), mlp())
        ),
        multiclass.OneVsRestClassifier(linear.Ridge()),
        multiclass.OneVsRestClassifier(CalibratedClassifierCV(Logistic(), cv=2)),
    ],
)
def test_a_classifier_gives_its_own_results(classifier, labels):
    assert_converts(clone(classifier).fit(X, labels), ROWS, 1e-4)


@pytest.mark.parametrize("labels", [SIGNAL > 0, THREE / 5, np.array(["é", "b", "c"])[THREE // 10]])
def test_labels_keep_their_type(labels):
    assert_converts(mlp().fit(X, labels), ROWS)


@each("classifier", [naive_bayes.MultinomialNB(), naive_bayes.ComplementNB(norm=True)])
def test_a_classifier_of_counts_gives_its_own_results(classifier):
    assert_converts(classifier.fit(POSITIVE[:200], THREE), POSITIVE)


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two classes", "three classes"])
@pytest.mark.parametrize("scheme", ["ovr", "multinomial"])
def test_the_schemes_of_older_logistic_regressions(scheme, labels):
    if is_at_least("1.8"):
        pytest.skip("needs scikit-learn before 1.8")
    assert_converts(Logistic(multi_class=scheme).fit(X, labels), ROWS)


@pytest.mark.parametrize("labels", [TWO, THREE // 10], ids=["two classes", "three classes"])
@each("inner", [mlp(), LinearSVC()])
def test_temperature_scaling(inner, labels):
    needs("1.8")
    assert_converts(CalibratedClassifierCV(inner, method="temperature", cv=2).fit(X, labels), ROWS)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
def test_labels_follow_the_margins_where_probabilities_saturate(loss):
    classifier = linear.SGDClassifier(loss, random_state=0).fit(X * 30, THREE)
    model = ffnn.from_sklearn(classifier)
    assert model.output_width == 3
    assert model.predict(ROWS * 30).tolist() == classifier.predict(ROWS * 30).tolist()


def test_isotonic_knots_may_be_closer_to_0_and_1_than_float32_can_tell():
    # Repeating a column makes naive Bayes very sure of itself.
    wide = np.tile(ROWS[:, :2], 30)
    calibrated = CalibratedClassifierCV(naive_bayes.GaussianNB(), method="isotonic", cv=2)
    calibrated.fit(wide[:200], TWO)
    knots = calibrated.calibrated_classifiers_[0].calibrators[0].X_thresholds_
    assert ((knots > 1 - 1e-8) & (knots < 1)).any()
    assert_converts(calibrated, wide, 1e-3)


def test_a_frozen_estimator_is_the_one_inside():
    needs("1.6")
    from sklearn.frozen import FrozenEstimator

    scaler = FrozenEstimator(pre.StandardScaler().fit(ROWS))
    calibrated = CalibratedClassifierCV(FrozenEstimator(mlp().fit(X, THREE)))
    assert_converts(make_pipeline(scaler, calibrated).fit(X, THREE), ROWS)


@pytest.mark.parametrize("positive", [None, "no", "yes"])
@pytest.mark.parametrize("inner", [Logistic(), LinearSVC(), mlp()], ids=lambda e: type(e).__name__)
@pytest.mark.parametrize("threshold", ["auto", 0.2])
def test_a_fixed_threshold_is_kept(inner, threshold, positive):
    needs("1.5")
    fixed = model_selection.FixedThresholdClassifier(inner, threshold=threshold, pos_label=positive)
    assert assert_converts(fixed.fit(X, TWO), ROWS).output_width == 2


@pytest.mark.parametrize(("threshold", "width"), [(1.5, 2), (6, 4)])
def test_a_threshold_on_margins_is_kept_beside_the_probabilities(threshold, width):
    needs("1.5")
    fixed = model_selection.FixedThresholdClassifier(
        Logistic(), threshold=threshold, response_method="decision_function"
    )
    model = ffnn.from_sklearn(fixed.fit(X, TWO))
    assert model.predict(ROWS).tolist() == fixed.predict(ROWS).tolist()
    assert model.output_width == width
    np.testing.assert_allclose(model(ROWS)[:, :2], fixed.predict_proba(ROWS), atol=2e-5)


def test_a_tuned_threshold_is_kept_at_any_depth():
    needs("1.5")
    tuned = model_selection.TunedThresholdClassifierCV(Logistic(), cv=2)
    searched = make_pipeline(pre.StandardScaler(), model_selection.GridSearchCV(tuned, {}, cv=2))
    voting = ensemble.VotingClassifier(members(tuned, LinearSVC()), weights=[2, 1])
    for estimator in (tuned, searched, voting):
        model = assert_converts(estimator.fit(X, SIGNAL > 1), ROWS)
        assert_same(ffnn.load(model.to_bytes()), estimator, ROWS)


LINEAR_REGRESSORS = re.findall(
    r"\w+",
    "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV "
    "LassoLars LassoLarsCV LassoLarsIC LinearRegression OrthogonalMatchingPursuit "
    "OrthogonalMatchingPursuitCV QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor "
    "RANSACRegressor GammaRegressor PoissonRegressor TweedieRegressor",
)


@each(
    "estimator",
    [
        *(getattr(linear, name)() for name in LINEAR_REGRESSORS),
        linear.TweedieRegressor(power=1.5),
        LinearSVR(),
        regressor(),
        cross_decomposition.PLSRegression(),
        GaussianProcessRegressor(
            2 * kernels.DotProduct() + kernels.WhiteKernel(), normalize_y=True
        ),
        ensemble.VotingRegressor(members(regressor(), linear.Ridge()), weights=[1, 3]),
        ensemble.BaggingRegressor(regressor(), 3, max_features=3, random_state=0),
        ensemble.StackingRegressor(members(regressor(), linear.Ridge()), passthrough=True, cv=2),
        ensemble.AdaBoostRegressor(linear.Ridge(), n_estimators=7, random_state=0),
        TransformedTargetRegressor(),
        TransformedTargetRegressor(func=np.log, inverse_func=np.exp),
        TransformedTargetRegressor(func=np.sqrt, inverse_func=np.square),
        *(
            TransformedTargetRegressor(linear.Ridge(), transformer=transformer)
            for transformer in (
                pre.MinMaxScaler(clip=True),
                pre.RobustScaler(),
                pre.MaxAbsScaler(),
                pre.PowerTransformer(),
                pre.PowerTransformer("box-cox"),
                pre.QuantileTransformer(),
                pre.QuantileTransformer(output_distribution="normal"),
                make_pipeline(pre.FunctionTransformer(np.log1p, np.expm1), pre.StandardScaler()),
            )
        ),
    ],
)
def test_a_regressor_gives_its_own_results(estimator):
    assert_converts(estimator.fit(X, AMOUNT), ROWS, 1e-4)


def test_a_poisson_network_keeps_its_exponential():
    needs("1.7")
    assert_converts(regressor().set_params(loss="poisson").fit(X, AMOUNT), ROWS)


def test_an_isotonic_regression_gives_its_own_results():
    assert_converts(IsotonicRegression(out_of_bounds="clip").fit(X[:, :1], SIGNAL), ROWS[:, :1])


@each(
    "estimator",
    [
        regressor(),
        linear.Ridge(),
        linear.MultiTaskElasticNet(),
        linear.MultiTaskElasticNetCV(cv=2),
        linear.MultiTaskLasso(),
        linear.MultiTaskLassoCV(cv=2),
        cross_decomposition.CCA(),
        cross_decomposition.PLSCanonical(),
        multioutput.MultiOutputRegressor(LinearSVR()),
        multioutput.RegressorChain(linear.Ridge(), order=[1, 0]),
        TransformedTargetRegressor(linear.Ridge(), transformer=decomposition.PCA(whiten=True)),
    ],
)
def test_a_regressor_of_two_targets_gives_its_own_results(estimator):
    assert_converts(estimator.fit(X, np.c_[SIGNAL, AMOUNT]), ROWS, 1e-4)


@pytest.mark.parametrize("count", [2, 3])
@each(
    "classifier",
    [
        mlp(),
        linear.RidgeClassifier(),
        multiclass.OneVsRestClassifier(Logistic()),
        multiclass.OneVsRestClassifier(LinearSVC()),
        multioutput.MultiOutputClassifier(Logistic()),
        multioutput.MultiOutputClassifier(LinearSVC()),
        multioutput.ClassifierChain(Logistic(), order="random", random_state=0),
    ],
)
def test_a_multilabel_classifier_gives_its_own_results(classifier, count):
    model = ffnn.from_sklearn(classifier.fit(X, TAGS[:, :count]))
    np.testing.assert_array_equal(model.predict(ROWS), classifier.predict(ROWS))
    if hasattr(classifier, "predict_proba"):
        expected = classifier.predict_proba(ROWS)
        expected = np.array(expected)[..., 1].T if isinstance(expected, list) else expected
        np.testing.assert_allclose(model.predict_proba(ROWS), expected, atol=2e-5)


def test_a_label_that_never_varied_stays_so():
    tags = np.c_[TAGS, np.ones(200, int), np.zeros(200, int)]
    assert_converts(multiclass.OneVsRestClassifier(Logistic()).fit(X, tags), ROWS)


def test_each_target_has_an_output_with_its_own_labels():
    classifier = multioutput.MultiOutputClassifier(Logistic()).fit(X, np.c_[THREE, SIGNAL > 0])
    model = ffnn.from_sklearn(classifier)
    for port, target in zip(model.outputs, classifier.estimators_, strict=True):
        assert_same(model.select(port.name), target, ROWS)


def test_the_manual_lists_the_steps_that_convert():
    page = (Path(__file__).parents[2] / "docs" / "scikit-learn.md").read_text("utf-8")
    table = page.partition("## Steps that convert")[2].partition("\n## ")[0]
    listed = {
        name for row in re.findall(r"^\|.*?\|(.*?)\|", table, re.M) for name in row.split(",")
    }
    assert {name.strip() for name in listed} - {"Classes", "---"} == set(STEPS) - {
        "_ConstantPredictor"
    }


@each("first", ["passthrough", pre.StandardScaler(), pre.RobustScaler(), pre.MinMaxScaler()])
@each("step", [pre.Binarizer(threshold=0.3), pre.KBinsDiscretizer(9), pre.QuantileTransformer()])
def test_a_float32_example_puts_the_edges_where_float32_has_them(first, step):
    rows = ROWS.astype(np.float32)
    pipeline = make_pipeline(first, step).fit(rows[:200])
    assert_same(ffnn.from_sklearn(pipeline, rows[:2]), pipeline, rows, 1e-4)


def test_float32_categories_match_the_decimals_that_they_stand_for():
    decimals = np.array([[0.1], [0.2]])
    model = ffnn.from_sklearn(pre.OneHotEncoder().fit(decimals.astype(np.float32)))
    np.testing.assert_array_equal(model(decimals), np.eye(2))


@pytest.mark.parametrize("name", ["PassiveAggressiveClassifier", "PassiveAggressiveRegressor"])
def test_a_passive_aggressive_model_gives_its_own_results(name):
    if not hasattr(linear, name):
        pytest.skip(f"this scikit-learn has no {name}")
    assert_converts(getattr(linear, name)().fit(X, THREE), ROWS, 1e-4)


def test_the_steps_that_skl2onnx_adds_convert():
    extra = pytest.importorskip("skl2onnx.sklapi", exc_type=ImportError)
    steps = [extra.CastTransformer(), extra.ReplaceTransformer(from_value=1, to_value=-5)]
    pipeline = make_pipeline(pre.MaxAbsScaler(), *steps, extra.CastRegressor(linear.Ridge()))
    assert_converts(pipeline.fit(X, SIGNAL), ROWS)
