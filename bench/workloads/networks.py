"""The rows for whole networks: a training step, and inference at batch 1 and 256."""

from bench.workloads.convolutional import resnet
from bench.workloads.inference import inference
from bench.workloads.models import cnn, mlp
from bench.workloads.recurrent import recurrent
from bench.workloads.training import training_step
from bench.workloads.transformers import encoder, gpt, on_sequences

# Name, title, model, batch size in training, target in training.
NETWORKS = [
    ("mlp-small", "MLP 8-64-64-4", mlp(8, 64, 64, 4), 32, "2x"),
    ("mlp-medium", "MLP 784-256-128-10", mlp(784, 256, 128, 10), 128, "2x"),
    ("mlp-large", "MLP 1024-2048-2048-10", mlp(1024, 2048, 2048, 10), 512, "1.2x"),
    ("cnn", "CNN", cnn(), 64, "2x"),
    ("resnet", "ResNet", resnet((32, 64, 64, 128, 128), 32), 64, "2x"),
    ("lstm", "LSTM", recurrent("LSTM", 128, 256, 2, 64), 32, "1.6x"),
    ("gru", "GRU", recurrent("GRU", 128, 256, 2, 64), 32, "2.5x"),
    ("gpt", "GPT", gpt(), 12, "2x"),
    ("by-hand", "GPT with attention and dropout in tensor ops", gpt(True), 12, "1.2x"),
    ("encoder", "TransformerEncoder", encoder(), 12, "1.2x"),
]
ON_SEQUENCES = ("gpt", "by-hand", "encoder")
# Compiling takes half a minute, and gains nothing where a step is all matrix products.
WORTH_COMPILING = ("cnn", "resnet", *ON_SEQUENCES)

WORKLOADS = []
for name, title, model, batch, target in NETWORKS:
    compiles = name in WORTH_COMPILING
    rows = [
        training_step(
            name, f"{title}, batch {batch}", model, batch, target, worth_compiling=compiles
        )
    ]
    if name not in ("by-hand", "encoder"):
        rows += [
            inference(name, title, model, size, "2x", worth_compiling=compiles) for size in (1, 256)
        ]
    WORKLOADS += map(on_sequences, rows) if name in ON_SEQUENCES else rows
