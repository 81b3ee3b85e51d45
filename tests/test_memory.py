import numpy as np
import pytest
from scipy import sparse

from emery._memory import memory_limit
from emery.metrics import pairwise


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a/b", {"a/memory.max": "5000", "a/b/memory.max": "7000"}, 5000),
        ("4:memory:/docker/x", {"memory/memory.limit_in_bytes": "6000"}, 6000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, None),
    ],
)
def test_memory_limit_respects_containers(tmp_path, group, files, expected):
    physical = memory_limit(str(tmp_path / "no groups"))
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": group, **tree}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_limit(str(tmp_path)) == (expected or physical)


@pytest.mark.parametrize("name", pairwise.__all__)
def test_pairwise_functions_refuse_a_result_that_cannot_fit(name):
    with pytest.raises(MemoryError, match=f"{name}: the 2,000,000 x 2,000,000 .* 16,000.00 GB"):
        getattr(pairwise, name)(np.ones((2_000_000, 1), np.float32))


def test_a_sparse_result_is_not_refused():
    x = sparse.eye(2_000_000, 3, format="csr")
    assert pairwise.linear_kernel(x, dense_output=False).nnz == 3
