"""Runs every family of kernels on odd shapes, and compares one machine's results with another's.

    python tools/release/compare_kernels.py write FILE        where the test suite passes
    python tools/release/compare_kernels.py check FILE ISA    on the machine in question

The test suite would take hours under emulation. This takes a second without, and needs only the
required dependencies. ISA is the instruction set that the second machine must choose.
"""

import sys

import numpy as np
import scipy.sparse

import emery
from emery import cluster, decomposition, ensemble, linear_model, mixture, neighbors, nn, svm, text
from emery.nn import functional as F
from emery.utils.data import DataLoader
from emery.vision import transforms
from emery.vision.datasets.vision import InMemoryImages

# Relative to a result's largest value. Vector widths and fused multiply-adds change the rounding.
TOLERANCES = {"float32": 1e-4, "float64": 1e-9}
RANDOM = np.random.default_rng(0)


def normal(*shape, dtype):
    return RANDOM.standard_normal(shape).astype(dtype)


def layers():
    """Functions of tensors, each followed by the shapes of its inputs."""
    for m, k, n in [(1, 131, 77), (67, 131, 1), (3, 45, 150), (37, 531, 83)]:
        yield f"matmul {m}x{k}x{n}", emery.matmul, (m, k), (k, n)
    yield "matmul, mostly zeros", lambda a, b: (a - 1).relu() @ b, (131, 150), (150, 109)
    for function in (emery.linalg.inv, emery.linalg.cholesky):
        yield function.__name__, lambda x, f=function: f(x @ x.T), (37, 131)
    yield "qr", lambda x: emery.linalg.qr(x).R, (131, 37)
    yield "linear", F.linear, (37, 53), (29, 53), (29,)
    yield "arithmetic", lambda a, b: (a * b - a / (b.abs() + 1)).clamp(-1, 1), (37, 53), (53,)
    for function in (emery.exp, emery.sin, emery.erf, emery.tanh, emery.sigmoid, F.gelu, F.relu):
        yield function.__name__, function, (1031,)
    yield "log", lambda x: x.abs().log() + x.abs().sqrt(), (1031,)
    yield "copy", lambda x: x.T.contiguous() + x.half().T + x.bfloat16().T + x.int().T, (37, 53)
    for dim in (0, 1):
        yield f"reduce {dim}", lambda x, d=dim: x.sum(d) + x.max(d)[0] + x.var(d), (37, 131)
        yield f"softmax {dim}", lambda x, d=dim: x.softmax(d), (37, 131)
    yield "sort", lambda x: x.sort()[0].cumsum(1), (7, 131)
    yield "random", lambda x: F.dropout(x) + emery.randn_like(x) + emery.rand_like(x), (1031,)
    yield "integers", lambda x: x[emery.randperm(131)] * emery.randint(9, (131,)), (131,)
    yield "cross entropy", lambda x: F.cross_entropy(x, emery.arange(37)), (37, 53)
    yield "squared error", F.mse_loss, (37, 53), (37, 53)
    yield "attention", F.scaled_dot_product_attention, *[(2, 3, 37, 19)] * 3
    images = (3, 18, 13, 19)
    yield "first convolution", nn.Conv2d(3, 21, 5, padding=2), (3, 3, 13, 19)
    yield "Winograd", nn.Conv2d(33, 35, 3, padding=1), (5, 33, 13, 19)
    yield "strided convolution", nn.Conv2d(18, 21, 2, stride=2), images
    yield "depthwise convolution", nn.Conv2d(18, 18, 3, groups=18), images
    for layer in (nn.MaxPool2d(2), nn.AvgPool2d(3, 2), nn.Upsample((17, 23), mode="bilinear")):
        yield repr(layer), layer, images
    for layer in (nn.BatchNorm2d(18), nn.GroupNorm(3, 18), nn.LayerNorm(19)):
        yield repr(layer), layer, images
    for layer in (nn.LSTM(19, 37), nn.GRU(19, 37), nn.RNN(19, 37)):
        yield repr(layer), layer, (5, 7, 19)


def run_layers(dtype):
    for name, function, *shapes in layers():
        inputs = [emery.tensor(normal(*shape, dtype=dtype), requires_grad=True) for shape in shapes]
        weights = list(function.parameters()) if isinstance(function, nn.Module) else []
        output = function(*inputs)
        output = output[0] if isinstance(output, tuple) else output
        output.backward(emery.randn_like(output))
        yield name, output.detach().numpy()
        for number, variable in enumerate(inputs + weights):
            yield f"{name}, gradient {number}", variable.grad.numpy()


def run_optimizers(dtype):
    for name in ("SGD", "Adam", "RMSprop", "Adagrad", "Adadelta"):
        weight = emery.tensor(normal(131, dtype=dtype), requires_grad=True)
        optimizer = getattr(emery.optim, name)([weight], lr=0.1)
        for _ in range(3):
            weight.sin().sum().backward()
            nn.utils.clip_grad_norm_([weight], 5)
            nn.utils.clip_grad_value_([weight], 0.5)
            optimizer.step()
        yield name, weight.detach().numpy()


def run_estimators(dtype):
    labels = np.arange(303) % 3
    points = normal(303, 37, dtype=dtype) + normal(3, 37, dtype=dtype)[labels]
    sparse = scipy.sparse.csr_array(np.maximum(points - 1, 0))
    for model, method, X in [
        (cluster.KMeans(3, random_state=0), "transform", points),
        (cluster.KMeans(3, random_state=0), "transform", sparse),
        (mixture.GaussianMixture(3, random_state=0), "score_samples", points),
        (decomposition.PCA(2), "transform", points),
        (linear_model.Ridge(), "predict", points),
        (linear_model.Lasso(0.01), "predict", points),
        (linear_model.LogisticRegression(C=0.01), "predict_proba", points),
        (neighbors.KNeighborsRegressor(weights="distance"), "predict", points),
        (svm.SVC(tol=1e-10), "decision_function", points),
        (ensemble.HistGradientBoostingClassifier(max_iter=1), "predict_proba", points),
        (ensemble.RandomForestClassifier(3, random_state=0), "predict_proba", points),
    ]:
        results = getattr(model.fit(X[:200], labels[:200]), method)(X[200:])
        yield f"{model!r} on {type(X).__name__}", results
    yield "DBSCAN", cluster.DBSCAN(7).fit_predict(points)
    yield "Ward", cluster.AgglomerativeClustering(9).fit_predict(points)


def run_text_images_and_sound():
    words = RANDOM.choice(["tea", "thé", "чай", "茶", "🍵", "a", "cup", "of"], (40, 9)).tolist()
    vectors = text.Word2Vec(words, vector_size=37, sample=0, epochs=1).wv
    yield "Word2Vec", vectors.vectors
    yield "similar words", np.float32([cosine for _, cosine in vectors.most_similar("tea")])
    sentences = [" ".join(sentence) for sentence in words]
    yield "BPE", np.array(text.BPETokenizer.train(sentences, 280).encode(sentences[0]))
    for channels in (1, 3):
        steps = [transforms.RandomResizedCrop((9, 14)), transforms.RandomRotation(30)]
        images = InMemoryImages(transform=transforms.Compose([*steps, transforms.ToTensor()]))
        images.data = RANDOM.integers(0, 256, (5, 13, 19, channels), np.uint8).squeeze()
        images.targets = [0] * 5
        yield f"images of {channels} channels", next(iter(DataLoader(images, 5)))[0].numpy()
    sound = emery.tensor(normal(3, 3001, dtype="float32"))
    yield "spectrogram", emery.audio.log_mel_spectrogram(sound, 16000).numpy()


def run_everything():
    emery.manual_seed(0)
    for name, result in run_text_images_and_sound():
        yield name, result, TOLERANCES["float32"]
    for dtype in TOLERANCES:
        emery.set_default_dtype(getattr(emery, dtype))
        for run in (run_layers, run_optimizers, run_estimators):
            for name, result in run(dtype):
                yield f"{name} in {dtype}", result, TOLERANCES[dtype]


def write(path):
    np.savez(path, **{name: result for name, result, _ in run_everything()})


def check(path, isa):
    if emery._core.active_isa() != isa:
        sys.exit(f"expected the {isa} kernels, but {emery._core.active_isa()} were chosen")
    expected, failures = np.load(path), []
    for name, result, tolerance in run_everything():
        error = np.abs(result - expected[name]).max() / np.abs(expected[name]).max()
        if not error <= tolerance:
            failures.append(f"{name} differs by {error:.2g}")
    if failures:
        sys.exit("\n".join(failures))
    print(f"{len(expected)} results agree with the {isa} kernels")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])
