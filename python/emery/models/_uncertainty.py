"""Deep ensembles, which tell the noise in the data from the model's own ignorance."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import emery
from emery import Tensor, nn
from emery._modes import evaluating
from emery._parameters import SIZE, SIZES, Rule
from emery.models._mlp import dense_layers
from emery.models._ready import ReadyModel
from emery.nn import functional

if TYPE_CHECKING:
    from emery.training import Trainer

_LEAST_VARIANCE = 1e-6  # Keeps the loss finite where the targets have no noise.


class Uncertainty(NamedTuple):
    """A prediction, the doubt that is due to noise, and the doubt that more data would remove."""

    prediction: Tensor
    aleatoric: Tensor
    epistemic: Tensor

    @property
    def total(self) -> Tensor:
        return self.aleatoric + self.epistemic


class Ensemble:
    """Two or more trained networks for one task, which are used in evaluation mode.

    What each member is unsure of is aleatoric, and what they disagree on is epistemic.

    >>> ensemble = Ensemble([emery.nn.Linear(4, 3) for _ in range(5)])
    >>> [tuple(part.shape) for part in ensemble.classify(emery.ones(2, 4))]
    [(2, 3), (2,), (2,)]
    """

    def __init__(self, members: Iterable[nn.Module]) -> None:
        self.members = list(members)
        if not all(isinstance(member, nn.Module) for member in self.members):
            kinds = [type(member).__name__ for member in self.members]
            raise TypeError(f"Ensemble: the members must be modules, but are {kinds}")
        if (count := len(set(map(id, self.members)))) < max(2, len(self.members)):
            raise ValueError(
                f"Ensemble: needs two or more members, each a network of its own, but got "
                f"{count} network(s) for {len(self.members)} member(s)"
            )

    @classmethod
    def from_seeds(
        cls,
        make_trainer: Callable[[], Trainer],
        train: Any,
        validation: Any = None,
        *,
        seeds: Iterable[int] = range(5),
    ) -> Self:
        """Train a member from each seed, leaving the default generator as it was.

        `make_trainer` returns a Trainer of a new model each time; its `fit` is given the data.
        """
        seeds, members, checkpoints = list(seeds), [], set()
        if len(set(seeds)) < max(2, len(seeds)):
            raise ValueError(f"Ensemble: needs two or more seeds, all different, but got {seeds}")
        for seed in seeds:
            with emery.random.fork_rng():
                emery.manual_seed(seed)
                trainer = make_trainer()
                if not isinstance(trainer, emery.training.Trainer):
                    raise TypeError(
                        f"Ensemble: make_trainer must return a Trainer, "
                        f"not {type(trainer).__name__}"
                    )
                if trainer.checkpoint is not None:
                    if (path := os.path.realpath(trainer.checkpoint)) in checkpoints:
                        raise ValueError(
                            f"Ensemble: each member needs a checkpoint of its own, or it would "
                            f"load another's weights, but two have {path}; put "
                            "emery.initial_seed() in the name"
                        )
                    checkpoints.add(path)
                trainer.fit(train, validation)
            members.append(trainer.model)
        return cls(members)

    def classify(self, *inputs: Any) -> Uncertainty:
        """For members that give logits (N, classes), or one logit (N, 1) for two classes.

        Returns the mean probabilities (N, classes), and in nats the members' mean entropy (N,)
        and the mutual information of class and member (N,), which add up to the mean's entropy.
        """
        logits = self._outputs(inputs)
        if logits.ndim != 3:
            raise ValueError(
                f"Ensemble: classify needs logits (N, classes), but the members give "
                f"{tuple(logits.shape[1:])}"
            )
        if logits.shape[-1] == 1:
            logits = emery.cat([emery.zeros_like(logits), logits], -1)
        probabilities = logits.softmax(-1)
        mean, aleatoric = probabilities.mean(0), _entropy(probabilities).mean(0)
        return Uncertainty(mean, aleatoric, (_entropy(mean) - aleatoric).clamp(min=0))

    def regress(self, *inputs: Any) -> Uncertainty:
        """For members that end in a `GaussianHead`, by the law of total variance.

        Returns the mean of their means, the mean of their variances and the variance of their
        means, each (N, out_features).
        """
        outputs = self._outputs(inputs)
        _check_gaussian("Ensemble", outputs[0])
        means, variances = outputs.unbind(2)
        return Uncertainty(means.mean(0), variances.mean(0), means.var(0, correction=0))

    def __getstate__(self) -> dict[str, Any]:
        return {"members": self.members}

    def _outputs(self, inputs: Sequence[Any]) -> Tensor:
        tensors = [emery.as_tensor(input) for input in inputs]
        with evaluating(*self.members):
            return emery.stack([member(*tensors) for member in self.members])


class GaussianHead(ReadyModel):
    """Predicts normal distributions: (N, ...) to (N, 2, out_features), the means and variances.

    It is a last layer or, with `hidden` layers, a whole network. Train it with `gaussian_loss`,
    on standardised targets.

    >>> mean, variance = GaussianHead(4, hidden=[8])(emery.ones(3, 4)).unbind(1)
    >>> mean.shape, bool((variance > 0).all())
    (emery.Size([3, 1]), True)
    """

    _rules: ClassVar[dict[str, Rule]] = {"in_features": SIZE, "out_features": SIZE, "hidden": SIZES}

    def __init__(self, in_features: int, out_features: int = 1, hidden: Sequence[int] = ()) -> None:
        super().__init__()
        self._configure(in_features=in_features, out_features=out_features, hidden=hidden)
        self.layers = dense_layers([in_features, *hidden], 2 * out_features, dropout=0.0)
        self._mark_built()

    def forward(self, input: Tensor) -> Tensor:
        mean, spread = self.layers(input).chunk(2, 1)
        return emery.stack([mean, functional.softplus(spread) + _LEAST_VARIANCE], 1)


def gaussian_loss(output: Tensor, target: Tensor) -> Tensor:
    """The mean negative log-likelihood, in nats, of the targets under a `GaussianHead`'s output.

    `target` is (N, out_features), or (N,) if there is one.

    >>> round(gaussian_loss(emery.tensor([[[0.0], [1.0]]]), emery.zeros(1)).item(), 3)
    0.919
    """
    _check_gaussian("gaussian_loss", output)
    mean, variance = output.unbind(1)
    target = target.unsqueeze(1) if target.ndim == 1 else target
    return functional.gaussian_nll_loss(mean, target, variance, full=True)


def _check_gaussian(who: str, output: Tensor) -> None:
    if output.ndim != 3 or output.shape[1] != 2:
        raise ValueError(
            f"{who}: needs means and variances (N, 2, out_features), as a GaussianHead gives, "
            f"but the output has shape {tuple(output.shape)}"
        )


def _entropy(probabilities: Tensor) -> Tensor:
    logs = probabilities.masked_fill(probabilities == 0, 1).log()  # 0 log 0 is 0.
    return -(probabilities * logs).sum(-1)
