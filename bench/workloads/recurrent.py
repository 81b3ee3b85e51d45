"""Recurrent networks that classify a sequence by the mean of their outputs.

From the last output alone, gradients would fade into denormal numbers, which slow the peers.
"""

from typing import Any

from bench.workloads.models import Model

CLASSES = 10


def _jax_layer(jax: Any, kind: str, parameters: Any, x: Any) -> Any:
    """One layer on (steps, batch, features), with all the inputs projected at once."""
    input_weight, hidden_weight, input_bias, hidden_bias = parameters
    jnp, sigmoid = jax.numpy, jax.nn.sigmoid

    def lstm(state: Any, sums: Any) -> Any:
        h, c = state
        i, f, g, o = jnp.split(sums + h @ hidden_weight + hidden_bias, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
        h = sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    def gru(h: Any, sums: Any) -> Any:
        x_r, x_z, x_n = jnp.split(sums, 3, axis=1)
        h_r, h_z, h_n = jnp.split(h @ hidden_weight + hidden_bias, 3, axis=1)
        candidate = jnp.tanh(x_n + sigmoid(x_r + h_r) * h_n)
        h = candidate + sigmoid(x_z + h_z) * (h - candidate)
        return h, h

    zeros = jnp.zeros((x.shape[1], len(hidden_weight)))
    step, state = (lstm, (zeros, zeros)) if kind == "LSTM" else (gru, zeros)
    return jax.lax.scan(step, state, x @ input_weight + input_bias)[1]


def recurrent(kind: str, inputs: int, hidden: int, layers: int, steps: int) -> Model:
    """`kind` is "LSTM" or "GRU"."""

    def build(nn: Any) -> Any:
        class Classifier(nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.layers = getattr(nn, kind)(inputs, hidden, layers, batch_first=True)
                self.head = nn.Linear(hidden, CLASSES)

            def forward(self, x: Any) -> Any:
                return self.head(self.layers(x)[0].mean(1))

        return Classifier()

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        x = x.swapaxes(0, 1)
        for layer in range(layers):
            x = _jax_layer(jax, kind, parameters[4 * layer : 4 * layer + 4], x)
        return x.mean(0) @ parameters[-2] + parameters[-1]

    return Model((steps, inputs), CLASSES, build, forward)
