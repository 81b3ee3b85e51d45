"""Mutates the structure of saved files, and gives them a right checksum, as a forger would."""

import copy
import io
import json
import math
from functools import partial

import numpy as np

import emery
from emery.serialization import _classes, _container
from tests.fuzzing import Target
from tests.specimens import FOLDER, all_specimens

_STRUCTURE = "emery.structure"
_NUMBERS = [0, 1, 2, 3, -1, -2, 7, 255, 10**4, 10**7, 2**31 - 1, 2**31, -(2**31), 2**40, 2**63 - 1]
_ODDITIES = [
    *(None, True, "", "precomputed", "cosine", 0.5, 1e300, ["float", "nan"], ["float", "-inf"]),
    *(["list"], ["dict"], ["tuple", 0], ["int", hex(10**30)], ["slice", None, None, -1]),
    *(["range", 0, 10**12, 1], ["range", 1, 3, 1], ["type", "object"], ["ufunc", "add"]),
    *(["numpy_dtype", text] for text in ("<U99999999", "<M8[0s]", "<m8[s/0]", "<f2", "|b1")),
    *(["object_array", "O", shape, []] for shape in ([10**12, 0], [0, 10**12], [0])),
]
_DTYPES = [dtype for dtype in _container.DTYPES.values() if not dtype.names]
_UNNUMBERED = {"ref", "bytes", "int", "float", "complex", "range", "slice", "type", "ufunc"}
_UNNUMBERED |= {"dtype", "device", "numpy_dtype", "scalar", *_classes.COLLECTIONS}


def _places(node):
    """Every (list, index) in the JSON, in the order of the text."""
    for index, child in enumerate(node):
        yield node, index
        if isinstance(child, list):
            yield from _places(child)


def _values(root):
    """The places that hold values, with the number that a container there would get."""
    number = 0

    def visit(parent, index):
        nonlocal number
        yield parent, index, number
        if not isinstance(node := parent[index], list) or not node or not isinstance(node[0], str):
            return
        number += node[0] not in _UNNUMBERED
        for at, child in enumerate(node[1:], 1):
            if node[0] in _classes.MAPPINGS and isinstance(child, list) and len(child) == 2:
                yield from visit(child, 1)
            elif isinstance(child, list) or node[0] in ("list", "tuple"):
                yield from visit(node, at)

    return list(visit(root, 0))


def _bomb(random, number):
    """A value that is far larger or deeper than its text."""
    twice = [["list", ["ref", n], ["ref", n]] for n in range(number + 1, number + 50)]
    chain = [["object_array", "O", [1], [["ref", n]]] for n in range(number + 1, number + 300)]
    return random.choice(
        [
            ["list", ["list", 1, 1], *twice],
            ["list", ["list"], *chain],
            ["list", ["ref", number], ["ref", number]],
            json.loads('["list",' * 150 + "1" + "]" * 150),
        ]
    )


def _mutate_value(random, root):
    values = _values(root)
    numbers = [place for place in values if type(place[0][place[1]]) is int]
    if numbers and random.random() < 0.4:
        parent, index, _ = random.choice(numbers)
        parent[index] = random.choice([*_NUMBERS, parent[index] + 1, parent[index] - 1])
        return
    (parent, index, number), (other, at, _) = random.choice(values), random.choice(values)
    match random.randrange(6):
        case 0:
            parent[index] = _bomb(random, number)
        case 1:
            parent[index] = ["ref", random.randrange(number + 1)]
        case 2:
            parent[index], other[at] = copy.deepcopy((other[at], parent[index]))
        case _:
            parent[index] = copy.deepcopy(random.choice(_ODDITIES + _NUMBERS))


def _mutate_syntax(random, root):
    places = list(_places(root))
    (parent, index), (other, at) = random.choice(places), random.choice(places)
    match random.randrange(4):
        case 0 | 1 if parent is not root:
            del parent[index]
        case 2 if parent is not root:
            parent.insert(index, copy.deepcopy(parent[index]))
        case _:
            parent[index] = copy.deepcopy(random.choice([other[at], {}, *_NUMBERS[-3:]]))


def _mutate_array(random, array):
    if array.dtype.names or not array.size:
        return array
    axis = random.randrange(array.ndim) if array.ndim else None
    match random.randrange(10):
        case 0:
            return array.astype(random.choice(_DTYPES))
        case 1:
            return random.choice([array.ravel(), array.T, array[None], array[..., None]])
        case 2:
            return np.delete(array, random.choice([0, slice(1, None), slice(None)]), axis)
        case 3:
            return array.repeat(2, axis)
        case 4:
            return np.empty(random.choice([(0, 10**12), (10**12, 0), (0, 10**5)]), array.dtype)
    extremes = [math.nan, math.inf, -math.inf, 1e38, 1e300, 1e-320] * (array.dtype.kind == "f")
    value = np.array(random.choice([*_NUMBERS, *extremes * 2, array.size, array.max() + 1]))
    changed = array.flatten()
    changed[random.choice([slice(None), 0, -1, random.randrange(array.size)])] = value.astype(
        array.dtype
    )
    return changed.reshape(array.shape)


def _write(name, random, folder):
    content = (FOLDER / f"{name}.emery").read_bytes()
    entries, metadata, _ = _container.read(io.BytesIO(content), name)
    root = [json.loads(metadata[_STRUCTURE])]
    for _ in range(random.choice([1, 1, 1, 2, 3]) if random else 0):
        if (kind := random.random()) < 0.45 and entries:
            key = random.choice(list(entries))
            # Arrays that are wrong in the same way pass more of the checks that compare them.
            alike = [k for k in entries if entries[k].shape[:1] == entries[key].shape[:1]]
            state = random.getstate()
            for each in alike if kind < 0.08 else [key]:
                random.setstate(state)
                entries[each] = np.asarray(_mutate_array(random, entries[each]))
        else:
            (_mutate_value if kind < 0.85 else _mutate_syntax)(random, root)
    with open(folder / "model.emery", "wb") as file:
        _container.write(file, entries, {**metadata, _STRUCTURE: json.dumps(root[0])})


def _read(specimen, folder):
    return specimen.load(folder / "model.emery")


def _save_again(loaded):
    emery.save(loaded, io.BytesIO())


TARGETS = {
    name: Target(
        partial(_write, name),
        partial(_read, specimen),
        (*specimen.recorded.values(), *specimen.others, repr)
        + (_save_again,) * (specimen.save is emery.save),
    )
    for name, specimen in all_specimens().items()
}
