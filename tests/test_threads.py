"""Calls from several Python threads. What could crash runs in an interpreter of its own."""

import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import emery
from emery import models, nn, rl
from emery._modes import evaluating
from emery._threads import one_blas_thread
from emery.base import clone
from emery.linear_model import Ridge
from emery.model_selection import cross_val_score
from tests.environments import Aim
from tests.estimators import X, Y, build, find_estimators, outputs
from tests.helpers import dumps, loads, run_python
from tests.networks import NETWORKS


@pytest.fixture(autouse=True)
def _frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def together(*functions):
    """The results of the functions, which start at once, each in a thread of its own."""
    start = threading.Barrier(len(functions))

    def run(function):
        start.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


def assert_as_if_alone(*functions):
    np.testing.assert_equal(together(*functions), [function() for function in functions])


def blas_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", find_estimators(), ids=lambda kind: kind.__name__)
def test_threads_fit_their_own_estimators_and_share_a_fitted_one(kind):
    shared = build(kind).fit(X, Y)
    queries = np.tile(X, (30, 1))

    def fit():
        return outputs(clone(shared).fit(X, Y))

    def serve():
        return outputs(shared, queries)

    assert_as_if_alone(fit, fit, serve, serve)


@pytest.mark.parametrize("network", NETWORKS)
def test_threads_differentiate_through_shared_parameters(network):
    model, loss = network(emery, large=False)
    parameters = list(model.eval().parameters())

    def gradients(seed):
        value = loss(np.random.default_rng(seed), emery.float32)
        return [grad.numpy() for grad in emery.autograd.grad(value, parameters)]

    assert_as_if_alone(*(lambda seed=seed: gradients(seed) for seed in range(4)))


@pytest.mark.filterwarnings("ignore:.*create_graph")
@pytest.mark.parametrize("create_graph", [False, True])
def test_no_thread_loses_its_part_of_a_large_gradient(create_graph):
    weight = emery.zeros(1_000_000, requires_grad=True)

    def work():
        for _ in range(15):
            weight.sum().backward(create_graph=create_graph)

    together(*[work] * 4)
    assert weight.grad.unique().tolist() == [60]


def test_threads_go_through_one_retained_function():
    inside, first_left = threading.Barrier(2), threading.Event()

    class Square(emery.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            if inside.wait():
                first_left.wait()
            return 2 * grad * ctx.saved_tensors[0]

    def differentiate():
        (grad,) = emery.autograd.grad(y, x, retain_graph=True)
        first_left.set()
        return grad.item()

    x = emery.tensor(3.0, requires_grad=True)
    y = Square.apply(x)
    assert together(differentiate, differentiate) == [6, 6]


def test_threads_never_draw_the_same_numbers_even_while_models_load():
    saved = dumps(models.MLP(4, 2))

    def draw():
        return [emery.rand((), dtype=emery.float64).item() for _ in range(1000)]

    first, second, _ = together(draw, draw, lambda: [loads(saved) for _ in range(10)])
    assert len({*first, *second}) == 2000


def test_a_forked_generator_belongs_to_its_thread():
    outer = emery.get_rng_state()
    with emery.random.fork_rng():
        emery.default_generator.manual_seed(5)
        assert emery.initial_seed() == 5 and together(emery.initial_seed) == [0]
        drawn = emery.rand(3, generator=emery.default_generator)
        with emery.random.fork_rng():
            peeked = emery.rand(3)
        assert emery.equal(emery.rand(3), peeked)
    assert emery.equal(emery.get_rng_state(), outer)
    assert emery.equal(drawn, emery.rand(3, generator=emery.manual_seed(5)))


def test_seeded_agents_learn_side_by_side():
    def learn(seed):
        agent = rl.PPO("MlpPolicy", Aim(), n_steps=16, batch_size=16, n_epochs=2, seed=seed)
        return [weight.detach().numpy() for weight in agent.learn(32).policy.parameters()]

    assert_as_if_alone(lambda: learn(0), lambda: learn(1))


def test_one_model_generates_for_many_threads():
    model = models.GPT(50, context_length=16, width=32, layers=2, dropout=0.5)

    def generate(length):
        generator = emery.Generator().manual_seed(length)
        return model.generate([[7, 3, 4]], length, generator=generator).tolist()

    assert_as_if_alone(*(lambda length=length: generate(length) for length in (2, 4, 8, 12)))
    assert model.training


@contextlib.contextmanager
def outlasting(first, second):
    """Inside `second`, which began during `first`, after that has ended."""
    with contextlib.ExitStack() as stack:
        with first:
            stack.enter_context(second)
        yield


def test_overlapping_evaluations_restore_the_mode_last():
    model = nn.Sequential(nn.Dropout(), nn.Dropout().eval())
    with emery.enable_grad(), outlasting(evaluating(model), evaluating(model)):
        assert not any(module.training for module in model.modules())
    assert [module.training for module in model.modules()] == [True, True, False]


def test_overlapping_limits_on_blas_hold_until_the_last_ends():
    with threadpool_limits(3, "blas"):
        with outlasting(one_blas_thread(), one_blas_thread()):
            assert 1 in blas_counts()
        assert blas_counts() == {3}


def test_any_thread_can_limit_blas():
    def limited():
        with one_blas_thread():
            return blas_counts()

    with threadpool_limits(3, "blas"):
        assert 1 in together(limited)[0]


def test_a_limit_on_blas_leaves_other_threads_free_to_set_theirs():
    def limited():
        with threadpool_limits(3, "blas"):
            return blas_counts()

    with one_blas_thread():
        pass
    assert together(limited) == [{3}]


def test_searches_in_threads_leave_the_thread_counts_as_they_were(at_thread_counts):
    def score(folds):
        with joblib.parallel_config("threading"):
            return cross_val_score(Ridge(), X, Y, cv=folds, n_jobs=2)

    def check():
        before = emery.get_num_threads(), blas_counts()
        assert_as_if_alone(lambda: score(2), lambda: score(4))
        assert (emery.get_num_threads(), blas_counts()) == before

    at_thread_counts(check)


def test_threads_import_the_lazy_subpackages_at_once():
    code = """
        import sys, emery
        from concurrent.futures import ThreadPoolExecutor
        from operator import attrgetter
        sys.setswitchinterval(1e-5)
        names = '''nn.Linear optim.Adam cluster.KMeans ensemble.IsolationForest models.GPT
            training.Trainer tree.DecisionTreeClassifier metrics.f1_score svm.SVC text.Word2Vec
            model_selection.KFold linear_model.Ridge neural_network.MLPClassifier save
            utils.data.DataLoader pipeline.Pipeline preprocessing.StandardScaler base.clone
            nn.functional.relu neighbors.NearestNeighbors vision.transforms.Compose'''.split()
        with ThreadPoolExecutor(len(names)) as pool:
            print(all(pool.map(lambda name: callable(attrgetter(name)(emery)), names)))
    """
    assert run_python(code) == "True"


RACE = """
    import contextlib, os, sys, threading, time, numpy as np, emery

    sys.setswitchinterval(1e-4)  # More switches give a race more chances.

    def race(change, *uses, rounds):
        '''Makes the change repeatedly while other threads keep going. Errors are allowed.'''
        def repeat(use):
            while not done:
                with contextlib.suppress(Exception):
                    use()
        done, threads = False, [threading.Thread(target=repeat, args=[use]) for use in uses]
        for thread in threads:
            thread.start()
        try:
            for turn in range(rounds):
                time.sleep(0.001)
                change(turn)
        finally:
            done = True
            for thread in threads:
                thread.join()
"""


def test_a_tensor_may_be_replaced_or_reshaped_under_running_ops():
    code = """
    x = emery.ones(600, 600)
    def change(turn):
        x.data = emery.ones(*[(600, 600), (3, 3), (900, 700)][turn % 3])
        emery._core.empty_cache()  # Unmaps the old elements.
        x.t_()
        emery.add(emery.ones(500 + turn, 600), 1, out=x)
    race(change, lambda: x @ x.T, lambda: x.exp().sum(0), lambda: emery.cat([x, x]),
         lambda: x.softmax(1), lambda: x.mul_(1), rounds=20)
    print(tuple(x.shape))
    """
    assert run_python(RACE + code) == "(519, 600)"


def test_a_private_tensor_is_replaced_without_waiting_and_a_shared_one_answers_ctrl_c():
    code = """
    import signal
    endless = emery.ones(10**6).expand(10**8, -1)
    threading.Thread(target=endless.sum, args=[1], daemon=True).start()
    due = time.process_time() + 0.1
    while time.process_time() < due:  # Until the sum is surely under way.
        time.sleep(0.05)
    own = emery.nn.Parameter(emery.ones(3))
    loss = own.sum()
    own.data = emery.zeros(3)
    emery.ones(3).unsqueeze_(0)
    try:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        endless.data = emery.ones(1)
    except KeyboardInterrupt:
        print(len(endless), own.sum().item())
    """
    assert run_python(RACE + code, timeout=60, OMP_NUM_THREADS="1") == "100000000 0.0"


def test_refitting_an_estimator_that_is_in_use_does_no_harm():
    code = """
    from emery import cluster, decomposition, ensemble, mixture, neighbors, svm
    random = np.random.default_rng(0)
    tables = [random.normal(size=shape) for shape in [(300, 8), (20, 8), (100, 3)]]
    queries = random.normal(size=(3000, 8))
    for model in [cluster.KMeans(), decomposition.PCA(), mixture.GaussianMixture(2), svm.SVC(),
                  ensemble.RandomForestClassifier(5), neighbors.KNeighborsClassifier(),
                  ensemble.HistGradientBoostingClassifier(max_iter=3)]:
        def refit(turn):
            X = tables[turn % 3]
            model.fit(X, np.arange(len(X)) % (2 + turn % 3))
        refit(0)  # Does the lazy imports, which take minutes beside threads that never rest.
        serve = getattr(model, "predict", None) or model.transform
        race(refit, *[lambda: serve(queries)] * 2, rounds=10)
        print(len(serve(queries)))
    """
    assert run_python(RACE + code).split() == ["3000"] * 7


def test_fork_while_other_threads_compute():
    code = """
    from emery._threads import one_blas_thread
    x = emery.ones(300, 300)
    def fork(turn):
        if (child := os.fork()) == 0:
            with one_blas_thread():
                x.data = emery.ones(300, 300)
            os._exit(int((x @ x).min().item() != 300))
        print(os.waitpid(child, 0)[1])
    race(fork, lambda: x @ x, lambda: emery.linalg.inv(emery.eye(20)), rounds=5)
    """
    assert run_python(RACE + code, timeout=60).split() == ["0"] * 5


def test_exit_while_daemon_threads_are_in_callbacks():
    code = """
        import threading, time, emery
        class Slow(emery.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, grad: time.sleep(0.001) or grad)
        class Lingers(emery.Tensor):
            def __del__(self):
                time.sleep(0.001)
        def function():
            Slow.apply(emery.ones(9, requires_grad=True)).sum().backward()
        def hook():
            y = emery.ones(9, requires_grad=True) * 2
            y.register_hook(lambda grad: time.sleep(0.001))
            y.sum().backward()
        def finaliser():
            x = emery.ones(9)
            x.grad = emery._core.make_subclass(Lingers, emery.ones(9))
        def repeat(work):
            while True:
                work()
        for work in [function, hook, finaliser] * 2:
            threading.Thread(target=repeat, args=[work], daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert run_python(code) == "done"
