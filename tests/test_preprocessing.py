"""The transformers and baselines agree with scikit-learn's, and are right where it is not."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from emery.dummy import DummyClassifier
from emery.impute import SimpleImputer
from emery.preprocessing import (
    FeatureCross,
    FunctionTransformer,
    LabelEncoder,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from emery.utils import resample, shuffle
from tests.helpers import round_trip

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown categories", "ignore:.*Skipping features")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(3, 2, size=(700, 5))
GAPPY = np.where(RANDOM.random(X.shape) < [0, 0.1, 0.5, 0.2, 0], np.nan, X.round())
THIN = X * (RANDOM.random(X.shape) < 0.4)
WEIGHTS = RANDOM.random(700)
CODES = RANDOM.geometric([0.9, 0.3, 0.5], size=(700, 3)).clip(max=[2, 9, 9])
WORDS = np.array([*"zyxwvuts", None, np.nan], dtype=object)[CODES]
FRAME = pd.DataFrame({"a": pd.Categorical(WORDS[:, 0]), "b": WORDS[:, 1], "c": CODES[:, 2] / 2})
TABLES = {"codes": CODES, "gappy": GAPPY, "words": WORDS, "frame": FRAME, "short": CODES[:90]}


def both(path, **params):
    module, name = path.split(".")
    libraries = [importlib.import_module(f"{library}.{module}") for library in ("emery", "sklearn")]
    return [getattr(library, name)(**params) for library in libraries]


def assert_same(ours, theirs):
    assert sparse.issparse(ours) == sparse.issparse(theirs)
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
        return
    ours, theirs = (x.toarray() if sparse.issparse(x) else np.asarray(x) for x in (ours, theirs))
    assert ours.shape == theirs.shape
    if theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)
    else:
        np.testing.assert_equal(ours.tolist(), theirs.tolist())


def assert_agree(path, params, train, test, *attributes, invert=False, **fit):
    ours, theirs = (made.fit(train, **fit) for made in both(path, **params))
    ours = round_trip(ours)
    result = theirs.transform(test)
    assert_same(ours.transform(test), result)
    assert ours.transform(test).dtype == result.dtype
    assert_same(ours.get_feature_names_out(), theirs.get_feature_names_out())
    for name in attributes:
        assert_same(getattr(ours, name), getattr(theirs, name))
    if invert:
        assert_same(ours.inverse_transform(result), theirs.inverse_transform(result))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("data", "params"),
    [
        (X, {}),
        (GAPPY, {}),
        (X, {"with_std": False}),
        (sparse.csc_array(GAPPY * (THIN > 0)), {"with_mean": False}),
    ],
)
def test_standard_scaler(data, params, weights):
    fitted = "mean_", "var_", "scale_", "n_samples_seen_"
    path = "preprocessing.StandardScaler"
    assert_agree(path, params, data, data, *fitted, invert=True, sample_weight=weights)


@pytest.mark.parametrize("params", [{}, {"feature_range": (-2, 5), "clip": True}])
def test_min_max_scaler(params):
    fitted = "min_", "scale_", "data_range_"
    assert_agree("preprocessing.MinMaxScaler", params, GAPPY, 2 * GAPPY, *fitted, invert=True)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_batches_give_the_same_fit(scaler):
    batched = scaler().partial_fit(np.full((1, 5), np.nan))
    for batch in np.split(GAPPY, [1, 2, 300]):
        batched.partial_fit(batch)
    assert_same(batched.transform(X), scaler().fit(GAPPY).transform(X))


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_becomes_zero_and_tiny_noise_does_not(scaler, dtype):
    data = np.column_stack([np.full(700, 14.62), 1e-12 * X[:, 0], 1e-30 * X[:, 0], X[:, 0]])
    scaled = scaler().fit_transform(data.astype(dtype))
    assert not scaled[:, 0].any()
    np.testing.assert_allclose(scaled[:, 1:3], scaled[:, [3, 3]], atol=10 * np.finfo(dtype).eps)


def test_scalers_keep_the_digits_of_a_distant_column():
    offsets = np.tile([[0.0], [1.0]], (500_000, 1))
    for data in (offsets + 1e12, (offsets + 1e7).astype(np.float32)):
        np.testing.assert_array_equal(StandardScaler().fit_transform(data), 2 * offsets - 1)
        np.testing.assert_array_equal(MinMaxScaler().fit_transform(data), offsets)
    with pytest.raises(ValueError, match="overflows"):
        StandardScaler().fit([[1e200], [-1e200]])


def test_statistics_do_not_depend_on_the_threads(at_thread_counts):
    data = RANDOM.normal(size=(30_000, 7))
    first, *others = at_thread_counts(lambda: StandardScaler().fit_transform(data))
    assert others and all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_normalizer(norm):
    for data in (X - 3, THIN, sparse.csr_matrix(THIN)):
        assert_agree("preprocessing.Normalizer", {"norm": norm}, data, data)
    for unit in (1e-200, 1e200):
        assert_same(Normalizer(norm).transform(X * unit), Normalizer(norm).transform(X))


@pytest.mark.parametrize("degree", [1, 2, 4, (2, 3), (0, 6)])
@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("include_bias", [False, True])
def test_polynomial_features(degree, interaction_only, include_bias):
    params = {"degree": degree, "interaction_only": interaction_only, "include_bias": include_bias}
    data = THIN[:30]
    assert_agree("preprocessing.PolynomialFeatures", params, data, data, "powers_")
    poly = PolynomialFeatures(**params).fit(data)
    assert_same(poly.transform(sparse.coo_array(data)).toarray(), poly.transform(data))


def test_wide_sparse_rows_are_expanded_without_listing_the_columns():
    row = sparse.csr_array(([2.0, 3.0], [0, 99_999], [0, 2]), (1, 100_000))
    terms = PolynomialFeatures().fit_transform(row)
    assert terms.data.tolist() == [1, 2, 3, 4, 6, 9]
    assert terms.indices[-1] == terms.shape[1] - 1 > 2**32


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "params",
    [
        {"handle_unknown": "ignore"},
        {"handle_unknown": "ignore", "drop": "first", "sparse_output": False, "dtype": np.int8},
        {"handle_unknown": "infrequent_if_exist", "min_frequency": 4, "drop": "if_binary"},
        {"handle_unknown": "warn", "max_categories": 3, "min_frequency": 0.05, "drop": "first"},
        {"handle_unknown": "ignore", "max_categories": 4},
    ],
)
def test_one_hot_encoder(table, params):
    data = TABLES[table]
    fitted = "categories_", "drop_idx_"
    assert_agree("preprocessing.OneHotEncoder", params, data[:60], data, *fitted, invert=True)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "params", [{}, {"encoded_missing_value": -2, "dtype": int}, {"max_categories": 3}]
)
def test_ordinal_encoder(table, params):
    params = {"handle_unknown": "use_encoded_value", "unknown_value": -1, **params}
    data = TABLES[table]
    # scikit-learn raises IndexError on inverting NaN beside infrequent categories.
    invert = "max_categories" not in params or table == "codes"
    assert_agree(
        "preprocessing.OrdinalEncoder", params, data[:60], data, "categories_", invert=invert
    )


def test_missing_and_infrequent_categories_are_told_apart():
    encoder = OrdinalEncoder(min_frequency=2)
    codes = encoder.fit_transform([["a"], ["b"], ["b"], [np.nan]])
    assert_same(codes[:, 0], np.array([1, 0, 0, np.nan]))
    np.testing.assert_equal(
        encoder.inverse_transform(codes)[:, 0].tolist(), ["infrequent_sklearn", "b", "b", np.nan]
    )


def test_given_categories_and_drops():
    params = {"categories": [["y", "x", "q"]], "drop": ["x"]}
    assert_agree("preprocessing.OneHotEncoder", params, WORDS[:, :1], WORDS[:, :1], invert=True)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (OneHotEncoder(), r"unknown categories \['c'\] in column 0 during transform"),
        (OneHotEncoder(categories=[["a"]]), "unknown categories .* during fit"),
        (OneHotEncoder(drop=["c"]), "drop needs one of"),
        (OneHotEncoder(handle_unknown="ignore").set_output(transform="pandas"), "sparse_output"),
        (OrdinalEncoder(unknown_value=-1), "goes with handle_unknown"),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=1), "also a category"),
        (
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, dtype=int),
            "dtype",
        ),
        (FeatureCross(2), "needs as many columns"),
        (FeatureCross(min_count=2), "no combination"),
        (SimpleImputer(), "real numbers"),
    ],
)
def test_errors_name_the_cause(encoder, message):
    with pytest.raises(ValueError, match=message):
        encoder.fit([["a"], ["b"]]).transform([["c"]])


def test_nullable_columns():
    frame = pd.DataFrame({"s": pd.array(["b", None, "b"], "string"), "n": pd.array([1, 1, None])})
    for data in (frame, pl.DataFrame({"s": ["b", None, "b"], "n": [1, 1, None]})):
        assert OneHotEncoder().fit_transform(data).toarray()[1].tolist() == [0, 1, 1, 0]
        filled = SimpleImputer(strategy="most_frequent").fit_transform(data)
        assert filled.tolist() == [["b", 1]] * 3


@pytest.mark.parametrize(
    "labels", [CODES[:, 1] - 3, WORDS[:, 1], WORDS[:, 0].astype(str), X[:, 0] > 3, GAPPY[:, 1]]
)
def test_label_encoder(labels):
    ours, theirs = both("preprocessing.LabelEncoder")
    codes = ours.fit_transform(labels)
    assert_same(codes, theirs.fit_transform(labels))
    assert_same(round_trip(ours).inverse_transform(codes), labels)
    with pytest.raises(ValueError, match="unseen labels"):
        LabelEncoder().fit(labels[:1]).transform(labels)
    with pytest.raises(ValueError, match="must be from 0"):
        ours.inverse_transform([-1])


@pytest.mark.parametrize(("width", "degree"), [(3, None), (3, 2), (45, None)])
def test_a_cross_is_the_one_hot_encoding_of_joined_values(width, degree):
    data = np.tile(CODES, 15)[:, :width]
    sets = [[0, 1], [0, 2], [1, 2]] if degree else [range(width)]
    joined = np.array([[str(row[list(columns)].tolist()) for columns in sets] for row in data])
    expected = OneHotEncoder(handle_unknown="ignore").fit(joined[:50]).transform(joined)
    assert_same(round_trip(FeatureCross(degree).fit(data[:50])).transform(data), expected)


@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent", "constant"])
@pytest.mark.parametrize("keep", [False, True])
def test_simple_imputer(strategy, keep):
    data = np.column_stack([GAPPY * (THIN > 0), np.full(700, np.nan)])
    params = {"strategy": strategy, "keep_empty_features": keep, "add_indicator": True}
    for table in (data, sparse.csr_matrix(data)):
        ours, theirs = (made.fit(table) for made in both("impute.SimpleImputer", **params))
        assert_same(ours.transform(table), theirs.transform(table))
        assert_same(ours.get_feature_names_out(), theirs.get_feature_names_out())
        assert_same(ours.inverse_transform(ours.transform(table)), data)


def test_a_strategy_sees_the_zeros_that_are_not_stored():
    data = GAPPY * (THIN > 0)
    for table in (data, sparse.csr_array(data)):
        assert_same(SimpleImputer(strategy=np.std).fit(table).statistics_, np.nanstd(data, axis=0))


@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
def test_imputing_other_types(strategy):
    words = np.where(CODES == 2, np.nan, CODES.astype(str).astype(object))
    assert_agree("impute.SimpleImputer", {"strategy": strategy}, words, words, "statistics_")
    assert_agree("impute.SimpleImputer", {"strategy": strategy, "missing_values": 2}, CODES, CODES)


def test_function_transformer():
    params = {"func": np.log1p, "inverse_func": np.expm1, "feature_names_out": "one-to-one"}
    assert_agree("preprocessing.FunctionTransformer", params, CODES, CODES, invert=True)
    with pytest.warns(UserWarning, match="not strictly inverse"):
        FunctionTransformer(np.log1p, np.exp).fit(CODES)


@pytest.mark.parametrize("y", [WORDS[:, 0], CODES])
@pytest.mark.parametrize("strategy", ["prior", "most_frequent", "uniform"])
def test_dummy_classifier(strategy, y):
    pair = both("dummy.DummyClassifier", strategy=strategy, random_state=0)
    ours, theirs = (made.fit(X, y, WEIGHTS) for made in pair)
    assert_same(ours.predict(X), theirs.predict(X))
    assert_same(ours.predict_proba(X), theirs.predict_proba(X))


def test_dummy_draws_and_constants():
    y = X[:, 0] > 5
    drawn = DummyClassifier(strategy="stratified", random_state=0).fit(X, y).predict(range(20_000))
    assert drawn.dtype == bool and drawn.mean() == pytest.approx(y.mean(), abs=0.01)
    assert DummyClassifier(strategy="constant", constant=True).fit(X, y).score(None, y) == y.mean()
    with pytest.raises(ValueError, match="constant must be a training label"):
        DummyClassifier(strategy="constant", constant=7).fit(X, y)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("strategy", ["mean", "median", "quantile", "constant"])
def test_dummy_regressor(strategy, weights):
    pair = both("dummy.DummyRegressor", strategy=strategy, quantile=0.9, constant=[1.0, 2.0])
    ours, theirs = (made.fit(X, X[:, :2], weights) for made in pair)
    assert_same(ours.predict(X), theirs.predict(X))
    assert_same(ours.score(X, X[:, :2], weights), theirs.score(X, X[:, :2], weights))


def test_rows_stay_together_when_shuffled():
    rows = np.arange(700)
    forms = rows.tolist(), pd.Series(rows), pl.Series(rows), sparse.coo_array(rows[:, None])
    order, *others, thin = shuffle(rows, *forms, random_state=0)
    assert sorted(order) == list(rows) != list(order)
    assert all(list(other) == list(order) for other in [*others, thin.toarray().ravel()])
    assert (resample(rows, n_samples=70, stratify=rows < 100) < 100).sum() == 10
    assert resample(rows, sample_weight=rows < 5).max() == 4
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[700, 2\]"):
        shuffle(rows, [1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(7, 1), (256, 1), (9001, 1), (1000, 3), (23, 70), (4099, 33)])
def test_ranges_of_every_shape_skip_nan(shape, dtype):
    random = np.random.default_rng(0)
    X = random.normal(size=shape).astype(dtype)
    X[random.random(shape) < 0.2] = np.nan
    X[-1, 0] = 9
    scaler = MinMaxScaler().fit(X)
    np.testing.assert_array_equal(scaler.data_min_, np.nanmin(X, axis=0))
    np.testing.assert_array_equal(scaler.data_max_, np.nanmax(X, axis=0))


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "str", "category"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_long_columns_that_pandas_numbers_are_encoded_as_their_objects_are(dtype, gaps):
    random = np.random.default_rng(0)
    words = pd.Series(random.choice(list("abcdez"), 2000, p=[0.4, 0.3, 0.2, 0.08, 0.01, 0.01]))
    objects = words.astype(object).mask(random.random(2000) < gaps).to_frame("word")
    typed, seen = objects.astype(dtype), (words != "z").to_numpy()
    ours, plain = (
        OneHotEncoder(min_frequency=0.05, sparse_output=False).fit(frame[seen])
        for frame in (typed, objects)
    )
    assert ours.get_feature_names_out().tolist() == plain.get_feature_names_out().tolist()
    np.testing.assert_array_equal(ours.transform(typed[seen]), plain.transform(objects[seen]))
    with pytest.raises(ValueError, match=r"unknown categories \['z'\]"):
        ours.transform(typed)
