"""The table of the steps that convert. docs/scikit-learn.md lists the same names.

A function takes the conversion, the fitted step and its input, and gives what the method does.
Classes go by name, since no release has them all.
"""

from collections.abc import Callable
from typing import Any

from ..conversion import Table
from . import (
    calibration,
    categories,
    composition,
    ensembles,
    intervals,
    predictors,
    projections,
    scaling,
    targets,
)


def _row(names: str, **functions: Callable[..., Any]) -> Table:
    return dict.fromkeys(names.split(), functions)


STEPS: Table = {
    **_row(
        "Pipeline",
        transform=composition.pipeline_transform,
        predict=composition.pipeline_predict,
        inverse_transform=composition.pipeline_inverse,
    ),
    **_row("ColumnTransformer", transform=composition.column_transformer),
    **_row("FeatureUnion", transform=composition.feature_union),
    **_row(
        "FrozenEstimator GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV",
        transform=composition.wrapper_transform,
        predict=composition.wrapper_predict,
        inverse_transform=composition.wrapper_inverse,
    ),
    **_row(
        "RANSACRegressor SelfTrainingClassifier CastRegressor", predict=composition.wrapper_predict
    ),
    **_row("TransformedTargetRegressor", predict=composition.transformed_target),
    **_row(
        "GenericUnivariateSelect SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
        "SelectPercentile SequentialFeatureSelector VarianceThreshold",
        transform=composition.selector,
    ),
    **_row("RFE RFECV", transform=composition.selector, predict=composition.select_and_predict),
    **_row("SimpleImputer", transform=categories.imputer),
    **_row("MissingIndicator", transform=categories.missing_indicator),
    **_row("OneHotEncoder", transform=categories.one_hot),
    **_row("OrdinalEncoder", transform=categories.ordinal),
    **_row("TargetEncoder", transform=categories.target),
    **_row(
        "StandardScaler RobustScaler MinMaxScaler MaxAbsScaler",
        transform=scaling.scaler,
        inverse_transform=scaling.inverse_scaler,
    ),
    **_row("PowerTransformer", transform=scaling.power, inverse_transform=scaling.inverse_power),
    **_row(
        "FunctionTransformer",
        transform=scaling.function,
        inverse_transform=scaling.inverse_function,
    ),
    **_row("Normalizer", transform=scaling.normalizer),
    **_row("TfidfTransformer", transform=scaling.tfidf),
    **_row("PolynomialFeatures", transform=scaling.polynomial_features),
    **_row("CastTransformer", transform=scaling.cast),
    **_row("ReplaceTransformer", transform=scaling.replacer),
    **_row("Binarizer", transform=intervals.binarizer),
    **_row("KBinsDiscretizer", transform=intervals.bins),
    **_row(
        "QuantileTransformer",
        transform=intervals.quantiles,
        inverse_transform=intervals.inverse_quantiles,
    ),
    **_row("SplineTransformer", transform=intervals.splines),
    **_row("IsotonicRegression", predict=intervals.isotonic),
    **_row(
        "PCA IncrementalPCA", transform=projections.pca, inverse_transform=projections.inverse_pca
    ),
    **_row(
        "TruncatedSVD GaussianRandomProjection SparseRandomProjection "
        "NeighborhoodComponentsAnalysis",
        transform=projections.components,
    ),
    **_row("FastICA", transform=projections.ica),
    **_row("FactorAnalysis", transform=projections.factor_analysis),
    **_row("KernelPCA", transform=projections.kernel_pca),
    **_row("KernelCenterer", transform=projections.kernel_centerer),
    **_row(
        "PLSRegression PLSCanonical CCA", transform=projections.pls_scores, predict=projections.pls
    ),
    **_row(
        "KMeans MiniBatchKMeans",
        transform=projections.cluster_distances,
        predict=projections.nearest_cluster,
    ),
    **_row("GaussianProcessRegressor", predict=projections.gaussian_process),
    **_row("MLPClassifier", predict=predictors.mlp_classifier),
    **_row("MLPRegressor", predict=predictors.mlp_regressor),
    **_row(
        "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso "
        "LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet "
        "MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit "
        "OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV "
        "SGDRegressor TheilSenRegressor",
        predict=predictors.linear,
    ),
    **_row(
        "GammaRegressor PoissonRegressor TweedieRegressor", predict=predictors.generalized_linear
    ),
    **_row("LogisticRegression LogisticRegressionCV", predict=predictors.logistic),
    **_row("SGDClassifier", predict=predictors.sgd_classifier),
    **_row(
        "LinearSVC PassiveAggressiveClassifier Perceptron", predict=predictors.linear_classifier
    ),
    **_row("RidgeClassifier RidgeClassifierCV", predict=predictors.ridge_classifier),
    **_row(
        "LinearDiscriminantAnalysis",
        transform=projections.discriminants,
        predict=predictors.softmax_classifier,
    ),
    **_row("QuadraticDiscriminantAnalysis", predict=predictors.quadratic_discriminant),
    **_row("GaussianNB", predict=predictors.gaussian_bayes),
    **_row("MultinomialNB", predict=predictors.multinomial_bayes),
    **_row("ComplementNB", predict=predictors.complement_bayes),
    **_row("BernoulliNB", predict=predictors.bernoulli_bayes),
    **_row(
        "VotingClassifier",
        transform=ensembles.voting_transform,
        predict=ensembles.voting_classifier,
    ),
    **_row(
        "VotingRegressor", transform=ensembles.voting_transform, predict=ensembles.voting_regressor
    ),
    **_row("BaggingClassifier", predict=ensembles.bagging_classifier),
    **_row("BaggingRegressor", predict=ensembles.bagging_regressor),
    **_row(
        "StackingClassifier StackingRegressor",
        transform=ensembles.stacking_transform,
        predict=ensembles.stacking,
    ),
    **_row("AdaBoostClassifier", predict=ensembles.boosted_classifier),
    **_row("AdaBoostRegressor", predict=ensembles.boosted_regressor),
    **_row("OneVsRestClassifier", predict=targets.one_vs_rest),
    **_row("_ConstantPredictor", predict=predictors.constant_predictor),
    **_row("OneVsOneClassifier", predict=targets.one_vs_one),
    **_row("MultiOutputRegressor", predict=targets.multi_output_regressor),
    **_row("MultiOutputClassifier", predict=targets.multi_output_classifier),
    **_row("ClassifierChain RegressorChain", predict=targets.chain),
    **_row("CalibratedClassifierCV", predict=calibration.calibrated),
    **_row("FixedThresholdClassifier", predict=calibration.fixed_threshold),
    **_row("TunedThresholdClassifierCV", predict=calibration.tuned_threshold),
}
