"""What programs ask about devices, precision and logging."""

import numpy as np
import pytest

import emery


def test_no_accelerator_is_claimed():
    import emery.backends.cudnn as cudnn
    from emery.cuda.amp import autocast

    cudnn.benchmark = emery.backends.cuda.matmul.allow_tf32 = True
    emery.cuda.manual_seed_all(1)
    assert not any(m.is_available() for m in (emery.cuda, emery.accelerator, emery.backends.mps))
    with autocast(), emery.autocast("cpu", dtype=emery.bfloat16):
        assert (emery.ones(1, 1) @ emery.ones(1, 1)).dtype is emery.float32
    with pytest.raises(RuntimeError, match="CPU only"):
        emery.set_default_device("cuda")


def test_compile_and_the_scaler_pass_through():
    layer = emery.nn.Linear(1, 1, bias=False)
    assert emery.compile(layer) is emery.compile(mode="max-autotune")(layer) is layer
    before, scaler = layer.weight.item(), emery.amp.GradScaler("cpu")
    optimizer = emery.optim.SGD(layer.parameters(), lr=1)
    scaler.scale(layer(emery.ones(1))).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert layer.weight.item() == pytest.approx(before - 1)


@pytest.mark.parametrize("dtype", [d for d in emery.dtype if d is not emery.bool])
def test_limits_match_torch(torch, dtype):
    kind, fields = (
        ("finfo", "bits min max eps tiny") if dtype.is_floating_point else ("iinfo", "bits min max")
    )
    ours, theirs = (getattr(lib, kind)(getattr(lib, dtype.name)) for lib in (emery, torch))
    assert [getattr(ours, f) for f in fields.split()] == [
        getattr(theirs, f) for f in fields.split()
    ]


def test_clone_takes_tensors_and_estimators():
    fitted = emery.cluster.KMeans(2).fit(np.eye(3))
    assert emery.clone(fitted).n_clusters == 2 and not hasattr(emery.clone(fitted), "labels_")
    assert emery.clone(emery.ones(1)).tolist() == [1]


def test_summary_writer_takes_tensors(tmp_path):
    from emery.utils.tensorboard import SummaryWriter

    weights = emery.randn(20, requires_grad=True)
    with SummaryWriter(log_dir=str(tmp_path)) as writer:
        writer.add_scalar("loss", weights.sum() * 0 + 1.5, global_step=1)
        writer.add_histogram("weights", weights, 1)
    (log,) = (path.read_bytes() for path in tmp_path.iterdir())
    assert b"loss" in log and np.float32(1.5).tobytes() in log and b"weights" in log
