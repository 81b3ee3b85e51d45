"""Random programs of views, indexing, in-place writes and broadcasting, run by both libraries."""

import random

import numpy as np
import pytest

import emery


def basic_key(rng, shape):
    key = []
    for size in shape[: rng.randint(1, max(len(shape), 1))]:
        start = rng.randrange(size)
        options = [
            rng.randrange(-size, size),
            slice(start, rng.randint(start + 1, size), rng.randint(1, 2)),
            slice(None),
        ]
        key += [rng.choice(options), *[None] * (rng.random() < 0.1)]
    return tuple(key)


def array_key(rng, shape, distinct):
    axis = rng.randrange(len(shape))
    size = shape[axis]
    positions = (
        rng.sample(range(size), rng.randint(1, size))
        if distinct
        else rng.choices(range(-size, size), k=3)
    )
    chosen = np.isin(np.arange(size), np.mod(positions, size)) if rng.random() < 0.3 else positions
    return (*[slice(None)] * axis, chosen)


def operand_for(rng, pool, shape):
    """The place of a tensor that broadcasts to `shape`, or None."""
    fits = [
        i
        for i, x in enumerate(pool)
        if x.ndim <= len(shape)
        and all(a in (1, b) for a, b in zip(x.shape[::-1], shape[::-1], strict=False))
    ]
    return rng.choice(fits) if fits else None


def draw_step(rng, pool):
    """A line of Python on the list `t`; it either is an expression or writes in place."""
    target = rng.randrange(len(pool))
    x, shape = f"t[{target}]", tuple(pool[target].shape)
    other = f"t[{operand_for(rng, pool, shape)}]"
    steps = [
        f"{x} * {other}",
        f"{x} - {other}",
        f"{x}.tanh()",
        f"{x}.clone()",
        f"{x}.reshape(-1)",
        f"{x}.unsqueeze({rng.randint(0, len(shape))})" if len(shape) < 4 else f"{x}.squeeze()",
        f"{x}.permute({rng.sample(range(len(shape)), len(shape))})",
        f"{x}.mul_({other}.clone())",
        f"{x}.add_({other}.sin(), alpha=2)",
        f"{x}.copy_({other} + 1)",
        f"{x}.relu_()",
        f"{x}.mul_(0.5)",
    ]
    if 0 < len(shape) < 4:
        steps += [f"{x}.expand(2, *{shape})", f"{x}.sum({rng.randrange(len(shape))}, keepdim=True)"]
    if shape:
        for key in (
            basic_key(rng, shape),
            basic_key(rng, shape),
            array_key(rng, shape, distinct=True),
        ):
            value = operand_for(rng, pool, tuple(pool[target][key].shape))
            source = "0.5" if value is None else f"t[{value}].cos()"
            steps += [f"{x}[{key}]", f"{x}[{key}] = {source}", f"{x}[{key}] += {source}"]
        steps.append(f"{x}[{array_key(rng, shape, distinct=False)}]")
    step = rng.choice(steps)
    writes = "_(" in step or "= " in step
    # PyTorch lets some writes into expanded tensors through, with no defined result.
    repeats = any(
        stride == 0 and size > 1 for stride, size in zip(pool[target].stride(), shape, strict=True)
    )
    return draw_step(rng, pool) if writes and repeats else step if writes else f"t.append({step})"


def start(lib, seed):
    rng = np.random.default_rng(seed)
    leaves = [
        lib.tensor(rng.standard_normal(shape), requires_grad=True)
        for shape in [(3, 4), (2, 3, 4), (4,)]
    ]
    return leaves, [*(x + 0 for x in leaves), lib.tensor(rng.standard_normal((3, 4)))]


def gradients(lib, leaves, pool, seed):
    rng = np.random.default_rng(seed)
    loss = sum((x * lib.tensor(rng.standard_normal(tuple(x.shape)))).sum() for x in pool)
    try:
        return [g.numpy() for g in lib.autograd.grad(loss, leaves, materialize_grads=True)]
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
        return None


def execute(lib, step, pool):
    exec(step, {"t": pool, "array": np.array})
    if lib is not emery:
        # Until it is asked, PyTorch takes a view for a leaf if its base gained a history later.
        for x in pool:
            _ = x.grad_fn


def draw_program(torch, seed):
    rng, program, (_, pool) = random.Random(seed), [], start(torch, seed)
    for _ in range(rng.randint(3, 12)):
        step = draw_step(rng, pool)
        try:
            execute(torch, step, pool)
        except RuntimeError as error:
            # The same mistake of PyTorch's, halfway through an augmented assignment.
            if "leaf Variable" not in str(error):
                raise
            break
        program.append(step)
    return program


def run(lib, program, seed):
    leaves, pool = start(lib, seed)
    for step in program:
        execute(lib, step, pool)
    return pool, gradients(lib, leaves, pool, seed)


@pytest.mark.parametrize("block", range(10))
def test_random_programs_agree_with_torch(torch, block):
    compared = 0
    for seed in range(100 * block, 100 * block + 100):
        program = draw_program(torch, seed)
        (ours, our_grads), (theirs, their_grads) = (
            run(emery, program, seed),
            run(torch, program, seed),
        )
        listing = "\n".join([f"seed {seed}", *program])
        for a, b in zip(ours, theirs, strict=True):
            assert (a.shape, a.requires_grad) == (b.shape, b.requires_grad), listing
            np.testing.assert_allclose(
                a.detach(), b.detach().numpy(), 1e-10, 1e-12, err_msg=listing
            )
        if their_grads is not None:
            assert our_grads is not None, listing
            for a, b in zip(our_grads, their_grads, strict=True):
                np.testing.assert_allclose(a, b, 1e-10, 1e-12, err_msg=listing)
            compared += 1
    assert compared > 33
