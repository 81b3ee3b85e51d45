"""Kinds of fault that can occur anywhere, each checked across every estimator, model or file."""

import contextlib
import copy
import pickle
import resource

import numpy as np
import pandas as pd
import pytest

import emery
from emery import audio, metrics, models, nn, rl, tables, text
from emery.training import Trainer
from emery.vision.utils import save_image
from tests.environments import Corridor
from tests.estimators import X, Y, build, find_estimators, outputs
from tests.helpers import unaligned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = {kind.__name__: kind for kind in find_estimators()}

# Two groups on a grid of 1/512, which float32 holds exactly even when 8192 is added.
GROUPS = np.repeat([1, 2], 30)
GRID = (np.random.default_rng(0).integers(1, 1536, (60, 3)) / 512 + 4 * GROUPS[:, None]).astype("f")

# By their definitions, these give results that depend on where zero is...
NEED_AN_ORIGIN = set(
    """FunctionTransformer LinearSVC MLPClassifier MLPRegressor MultinomialNB Normalizer Perceptron
    Pipeline PolynomialFeatures SGDClassifier SGDRegressor SimpleImputer TfidfTransformer
    TruncatedSVD""".split()
)
# ...and these have a penalty, radius, smoothing or learning rate in the features' unit.
NEED_A_UNIT = set(
    """DBSCAN ElasticNet GammaRegressor GaussianMixture LabelPropagation LabelSpreading Lasso
    LinearSVC LogisticRegression MLPClassifier MLPRegressor MultinomialNB Perceptron
    PoissonRegressor PolynomialFeatures Ridge SGDClassifier SGDRegressor""".split()
)


def results(name, data, targets):
    fitted = build(ESTIMATORS[name]).fit(data, targets)
    found = [*outputs(fitted, data), getattr(fitted, "labels_", ())]
    parts = [part for item in found for part in (item if isinstance(item, tuple) else [item])]
    return [np.asarray(part, float) for part in parts]


def relative(part):
    return part / (np.abs(part).max() or 1)


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - NEED_AN_ORIGIN))
def test_the_origin_does_not_matter(name):
    near, far = (results(name, GRID + offset, GROUPS) for offset in (0, 8192))
    for expected, found in zip(near, far, strict=True):
        # A float32 centre or intercept out there is rounded to about 0.001.
        np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - NEED_A_UNIT))
def test_the_unit_does_not_matter(name):
    plain = results(name, GRID, GROUPS)
    for unit in 2.0**-40, 2.0**40:
        for expected, found in zip(plain, results(name, GRID * unit, GROUPS), strict=True):
            np.testing.assert_allclose(relative(found), relative(expected), atol=1e-3)


DEGENERATE = {
    "constant": np.full_like(X, 14.62),
    "zeros": np.zeros_like(X),
    "three points": X[np.arange(60) % 3],
    "a constant column": np.where([True, True, False], X, np.float32(14.62)),
    "equal columns": X[:, [0, 0, 1]],
    "wider than long": X.T.repeat(4, axis=0),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_degenerate_data_gives_finite_results(name):
    for label, data in DEGENERATE.items():
        found = results(name, data, 1 + np.arange(len(data)) % 2)
        assert all(np.isfinite(part).all() for part in found), label


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


LAYOUTS = [
    read_only,
    unaligned,
    np.asfortranarray,
    lambda array: array.repeat(2, axis=-1)[..., ::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_layout_of_targets_and_read_only_data_do_not_matter(name):
    expected = results(name, X, Y)
    for layout in LAYOUTS:
        np.testing.assert_equal(results(name, read_only(X), layout(Y)), expected)


def trained(x, y):
    emery.manual_seed(0)
    trainer = Trainer(nn.Linear(3, 3), nn.CrossEntropyLoss(), epochs=1, progress=False)
    trainer.fit((x, y))
    return trainer.predict(x)


def decoded(ids):
    return text.Vocabulary(["a", "b"]).decode(ids), text.BPETokenizer.train(["ab"], 256).decode(ids)


ARRAY_TAKERS = {
    "resample": lambda x, y: audio.resample(x.T, 3, 2),
    "spectrogram": lambda x, y: audio.log_mel_spectrogram(np.broadcast_to(x[0, :1], 800), 16000),
    "word vectors": lambda x, y: text.WordVectors(list("abc"), x[:3]).most_similar("a"),
    "decoding": lambda x, y: decoded(y),
    "Trainer": trained,
    "Ensemble": lambda x, y: models.Ensemble([nn.Tanh(), nn.ReLU()]).classify(x)[0],
    "agent": lambda x, y: rl.DQN("MlpPolicy", Corridor(), seed=0).predict(
        x[:, :1], None, None, True
    ),
    "silhouette": metrics.silhouette_score,
    "distances": lambda x, y: metrics.pairwise.euclidean_distances(x),
    "confusion": lambda x, y: metrics.confusion_matrix(y, y[::-1]),
    "agreement": lambda x, y: metrics.adjusted_rand_score(y, y[::-1]),
    "ranking": lambda x, y: metrics.roc_auc_score(y, x[:, 1]),
    "regression": lambda x, y: metrics.r2_score(x, x[::-1]),
}


@pytest.mark.parametrize("name", ARRAY_TAKERS)
def test_the_layout_does_not_matter_outside_estimators(name):
    expected = pickle.dumps(np.asarray(ARRAY_TAKERS[name](X, Y), object).tolist())
    for layout in LAYOUTS:
        found = ARRAY_TAKERS[name](layout(X), layout(Y))
        assert pickle.dumps(np.asarray(found, object).tolist()) == expected


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_thread_count_does_not_matter(name, at_thread_counts):
    data = np.random.default_rng(0).uniform(0.1, 4, (400, 12)).astype(np.float32)
    first, *others = at_thread_counts(lambda: results(name, data, 1 + (data[:, 0] > 2)))
    np.testing.assert_equal(others, [first] * len(others))


ENDLESS = {"max_iter": 10**9, "tol": 0.0}
LONG_FITS = {
    "DBSCAN": {"eps": 1.0, "metric": "manhattan"},
    "Lasso": {**ENDLESS, "alpha": 1e-9},
    "LinearSVC": {**ENDLESS, "tol": 1e-300, "C": 1e9, "loss": "hinge"},
    "MLPRegressor": {**ENDLESS, "n_iter_no_change": 10**9},
    "SGDClassifier": {**ENDLESS, "tol": None},
    "SVR": {"max_iter": 10**12, "C": 1e9, "gamma": 1e-3},  # The kernel is nearly singular.
}


@pytest.mark.parametrize("name", LONG_FITS)
def test_ctrl_c_ends_a_long_fit_and_the_estimator_stays_usable(name, interrupt):
    random = np.random.default_rng(0)
    data = random.random((300_000 if name == "DBSCAN" else 3000, 32), np.float32)
    if name == "Lasso":  # Nearly equal columns make coordinate descent crawl.
        data = data[:, :1] + data * 1e-4
    estimator = build(ESTIMATORS[name])
    usual = estimator.get_params()
    interrupt(estimator.set_params(**LONG_FITS[name]).fit, data, random.integers(2, size=len(data)))
    refitted = estimator.set_params(**usual).fit(X, Y)
    np.testing.assert_equal(outputs(refitted), outputs(build(ESTIMATORS[name]).fit(X, Y)))


CLASSIFIERS = [
    name
    for name, kind in ESTIMATORS.items()
    if emery.base.is_classifier(build(kind)) and name != "OrdinalClassifier"  # Needs an order.
]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_predictions_have_the_type_of_the_labels(name):
    for labels in Y == 2, np.array(["no", "yes"])[Y - 1], pd.array(Y, "Int64"), Y.astype(np.uint8):
        predicted = build(ESTIMATORS[name]).fit(X, labels).predict(X)
        assert set(predicted) <= set(labels)
        assert predicted.dtype.kind == np.asarray(labels).dtype.kind


IMAGES, TOKENS = np.ones((2, 1, 8, 8), np.float32), np.array([[4, 8, 5], [6, 1, 0]])
MODELS = {
    "MLP": (lambda: models.MLP(64, 2, hidden=[4]), IMAGES),
    "CNN": (lambda: models.CNN((1, 8, 8), 2), IMAGES),
    "ResNet": (lambda: models.ResNet([1], num_classes=2, in_channels=1), IMAGES),
    "Autoencoder": (lambda: models.Autoencoder((1, 8, 8), code_size=2), IMAGES),
    "VAE": (lambda: models.VAE((1, 8, 8), code_size=2), IMAGES),
    "CoralLayer": (lambda: models.CoralLayer(3, num_classes=4), X),
    "GaussianHead": (lambda: models.GaussianHead(3, 2), X),
    "GPT": (lambda: models.GPT(9, context_length=4, width=32, layers=1), TOKENS),
    "SequenceClassifier": (lambda: models.SequenceClassifier(9, 2), TOKENS),
    "Seq2Seq": (lambda: models.Seq2Seq(9, 9, width=8), TOKENS, TOKENS),
}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("name", MODELS)
def test_copies_of_a_model_behave_alike_and_share_nothing(name, duplicate):
    make, *inputs = MODELS[name]

    def run(model):
        emery.manual_seed(0)
        output = model(*map(emery.tensor, inputs))
        return (output[0] if isinstance(output, tuple) else output).tolist()

    original = make()
    copied, expected = duplicate(original), run(original)
    for parameter in original.parameters():
        parameter.data.zero_()
    assert run(copied) == expected


@pytest.mark.parametrize(
    "loss",
    [
        lambda: models.gaussian_loss(emery.ones(3, 2, 1), emery.ones(1, 3)),
        lambda: models.coral_loss(emery.ones(3, 2), emery.ones(1, 3).long()),
        lambda: models.VAE.loss([emery.ones(3, 1)] * 3, emery.ones(1, 3)),
        lambda: MODELS["GPT"][0]().loss(emery.ones(3, 1, 9), emery.ones(1, 3).long()),
        lambda: MODELS["Seq2Seq"][0]().loss(emery.ones(3, 1, 9), emery.ones(1, 3).long()),
    ],
)
def test_a_model_s_loss_refuses_a_mismatched_target_and_names_both_shapes(loss):
    with pytest.raises((RuntimeError, ValueError), match=r"(?=.*\(3, \d)(?=.*\(1, 3\))"):
        loss()


@contextlib.contextmanager
def files_limited_to(size):
    """Python ignores the signal for a file that is too large, so the write fails instead."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_table(path, n):
    tables.write_table(pd.DataFrame(X * n), path)


def write_vectors(path, n):
    text.WordVectors(list("abc"), X.T * n).save_word2vec_format(path)


WRITERS = {
    "tensor.emery": lambda path, n: emery.save(emery.ones(99) * n, path),
    "agent.emery": lambda path, n: rl.DQN("MlpPolicy", Corridor(), seed=n).save(path),
    "tokenizer": lambda path, n: text.BPETokenizer.train(["ab cd ef"], 256 + n).save(path),
    "image.png": lambda path, n: save_image(emery.rand(3, 9, 9 * n), path),
    **dict.fromkeys(["vectors.txt", "vectors.txt.gz"], write_vectors),
    **dict.fromkeys(["table.csv", "table.tsv.gz", "table.parquet", "table.xlsx"], write_table),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_earlier_files_whole(name, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    WRITERS[name](tmp_path / name, 1)
    before = contents()
    with pytest.raises(OSError, match="too large"), files_limited_to(100):
        WRITERS[name](tmp_path / name, 2)
    assert contents() == before
