"""Whole networks and their batches, written once for either library."""

import numpy as np


def mlp(lib, large):
    nn, (inputs, hidden, rows) = lib.nn, (784, 256, 128) if large else (6, 12, 8)
    model = nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden // 2),
        nn.Tanh(),
        nn.Linear(hidden // 2, 10),
    )

    def loss(rng, dtype):
        x = lib.tensor(rng.standard_normal((rows, inputs)), dtype=dtype)
        return nn.functional.cross_entropy(model(x), lib.tensor(rng.integers(0, 10, rows)))

    return model, loss


def resnet(lib, large):
    nn, (width, side, images) = lib.nn, (32, 32, 64) if large else (4, 8, 4)

    class Block(nn.Module):
        def __init__(self, before, after):
            super().__init__()
            stride = after // before
            self.body = nn.Sequential(
                nn.Conv2d(before, after, 3, stride, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
                nn.Conv2d(after, after, 3, 1, 1, bias=False),
                nn.BatchNorm2d(after),
            )
            self.skip = (
                nn.Identity()
                if stride == 1
                else nn.Sequential(
                    nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
                )
            )

        def forward(self, x):
            out = self.body(x)
            out += self.skip(x)
            return out.relu_()

    blocks = [Block(a * width, b * width) for a, b in [(1, 1), (1, 2), (2, 2), (2, 4), (4, 4)]]
    model = nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1),
        nn.ReLU(),
        *blocks,
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4 * width, 10),
    )

    def loss(rng, dtype):
        x = lib.tensor(rng.standard_normal((images, 3, side, side)), dtype=dtype)
        return nn.functional.cross_entropy(model(x), lib.tensor(rng.integers(0, 10, images)))

    return model, loss


def packed_lstm(lib, large):
    nn, (inputs, hidden, rows, longest) = lib.nn, (128, 256, 32, 64) if large else (5, 7, 4, 6)
    model = nn.ModuleList(
        [
            nn.Embedding(20, inputs),
            nn.LSTM(inputs, hidden, 2, batch_first=True, bidirectional=True),
            nn.Linear(2 * hidden, 3),
        ]
    )

    def loss(rng, dtype):
        embed, lstm, head = model
        tokens, lengths = (
            lib.tensor(rng.integers(0, 20, (rows, longest))),
            rng.integers(1, longest + 1, rows).tolist(),
        )
        packed = nn.utils.rnn.pack_padded_sequence(
            embed(tokens), lengths, batch_first=True, enforce_sorted=False
        )
        output, (last, _) = lstm(packed)
        features = nn.utils.rnn.pad_packed_sequence(output)[0].mean(0) + lib.cat(
            [last[-2], last[-1]], 1
        )
        return nn.functional.cross_entropy(head(features), lib.tensor(rng.integers(0, 3, rows)))

    return model, loss


def transformer(lib, large):
    nn, (width, rows, length) = lib.nn, (128, 12, 64) if large else (8, 3, 6)
    core = nn.Transformer(width, 4, 2, 2, 4 * width, dropout=0.0, batch_first=True)
    model = nn.ModuleList([nn.Embedding(20, width), core, nn.Linear(width, 20)])

    def loss(rng, dtype):
        embed, core, head = model
        source, target = (lib.tensor(rng.integers(0, 20, (rows, length))) for _ in range(2))
        padding = lib.tensor(np.arange(length) >= rng.integers(1, length + 1, (rows, 1)))
        causal = nn.Transformer.generate_square_subsequent_mask(length - 1, dtype=dtype)
        states = core(
            embed(source),
            embed(target[:, :-1]),
            tgt_mask=causal,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        return nn.functional.cross_entropy(
            head(states).transpose(1, 2), target[:, 1:], label_smoothing=0.1
        )

    return model, loss


NETWORKS = [mlp, resnet, packed_lstm, transformer]
