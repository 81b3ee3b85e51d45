"""Recurrent layers and attention."""

from functools import partial
from typing import Any

from bench.layer_rows.spec import Kit, layers, real

cell = layers("recurrent")
recurrent = partial(cell, batch_first=True)
attention = partial(layers("attention"), dropout=0.0, batch_first=True)

STEPS, TOKENS = real(16, 30, 50), real(8, 50, 96)


def outputs(kit: Kit, layer: Any, x: Any) -> Any:
    return layer(x)[0]


def in_a_loop(kit: Kit, layer: Any, x: Any) -> Any:
    state = None
    for step in x.unbind(1):
        state = layer(step, state)
    return state[0] if isinstance(state, tuple) else state


def packed(kit: Kit, layer: Any, x: Any) -> Any:
    rnn, lengths = kit.nn.utils.rnn, [x.size(1) - 7 * i % 25 for i in range(len(x))]
    sequences = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return rnn.pad_packed_sequence(layer(sequences)[0], batch_first=True)[0]


def future(kit: Kit, x: Any) -> Any:
    return kit.lib.ones(x.size(1), x.size(1), dtype=kit.lib.bool).triu(1)


def padding(kit: Kit, x: Any) -> Any:
    return kit.lib.arange(x.size(1)) >= x.size(1) - 3 * kit.lib.arange(len(x))[:, None]


def attend(kit: Kit, layer: Any, x: Any, masked: bool = False, need_weights: bool = True) -> Any:
    masks = {"attn_mask": future(kit, x), "key_padding_mask": padding(kit, x)} if masked else {}
    return layer(x, x, x, need_weights=need_weights, **masks)[0]


ROWS = [
    *(cell(f"{kind}Cell", 50, 100)(STEPS, run=in_a_loop) for kind in ("RNN", "LSTM", "GRU")),
    *(recurrent(kind, 50, 100)(STEPS, run=outputs) for kind in ("RNN", "LSTM", "GRU")),
    recurrent("LSTM", 1, 32, 2)(real(32, 60, 1), run=outputs),
    recurrent("LSTM", 50, 64, bidirectional=True)(STEPS, run=outputs),
    recurrent("LSTM", 50, 64, bidirectional=True)(STEPS, run=packed, note="packed"),
    attention("MultiheadAttention", 96, 4)(TOKENS, run=attend),
    attention("MultiheadAttention", 96, 4)(TOKENS, run=partial(attend, masked=True), note="masked"),
    attention("MultiheadAttention", 96, 4)(
        TOKENS, run=partial(attend, masked=True, need_weights=False), note="masked, no weights"
    ),
    attention("TransformerEncoderLayer", 96, 4, 192)(
        TOKENS, run=lambda kit, layer, x: layer(x, src_key_padding_mask=padding(kit, x))
    ),
    attention("TransformerDecoderLayer", 96, 4, 192)(
        TOKENS, TOKENS, run=lambda kit, layer, x, memory: layer(x, memory, future(kit, x))
    ),
]
