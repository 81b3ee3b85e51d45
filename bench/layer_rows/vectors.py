"""Dense layers, embeddings, activations and losses."""

from bench.layer_rows.spec import classes, data, layers, real, then

dense, activation, loss = layers("dense and embedding"), layers("activation"), layers("loss")

SCORES, TARGETS = real(512, 300), data(512, 300)
CHANCES = then(TARGETS, lambda x: x.sigmoid())
SIGNS = then(data(512), lambda x: x.sign())
ELEMENTWISE = "ReLU ReLU6 LeakyReLU ELU GELU SiLU Mish Sigmoid Tanh Softplus LogSigmoid GLU Dropout"

ROWS = [
    dense("Linear", 300, 500)(real(256, 300)),
    dense("Linear", 512, 1)(real(1024, 512)),
    dense("Linear", 3, 64)(data(4096, 3)),
    dense("Bilinear", 40, 40, 16)(real(256, 40), real(256, 40)),
    dense("Embedding", 30000, 64)(classes(30000, 32, 128)),
    dense("Embedding", 100, 16)(classes(100, 256, 64)),
    dense("EmbeddingBag", 20000, 64)(classes(20000, 256, 40)),
    dense("EmbeddingBag", 20000, 64, mode="max")(classes(20000, 256, 40)),
    dense("CosineSimilarity")(SCORES, SCORES),
    dense("PairwiseDistance")(SCORES, SCORES),
    *(activation(kind)(SCORES) for kind in ELEMENTWISE.split()),
    activation("PReLU", 32)(real(16, 32, 20, 20)),
    activation("Dropout2d")(real(256, 32, 5, 5)),
    activation("Softmax", -1)(SCORES),
    activation("LogSoftmax", 1)(real(16, 21, 32, 32)),
    loss("CrossEntropyLoss")(real(1024, 10), classes(10, 1024)),
    loss("CrossEntropyLoss")(real(48, 30000), classes(30000, 48), note="of a vocabulary"),
    loss("CrossEntropyLoss")(real(8, 21, 64, 64), classes(21, 8, 64, 64), note="for each pixel"),
    loss("CrossEntropyLoss", label_smoothing=0.1)(SCORES, classes(300, 512)),
    loss("CrossEntropyLoss")(SCORES, then(TARGETS, lambda x: x.softmax(1)), note="of chances"),
    loss("NLLLoss")(SCORES, classes(300, 512)),
    loss("MultiMarginLoss")(SCORES, classes(300, 512)),
    *(loss(kind)(SCORES, TARGETS) for kind in ("MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss")),
    loss("BCEWithLogitsLoss")(SCORES, CHANCES),
    loss("BCELoss")(then(SCORES, lambda x: x.sigmoid()), CHANCES),
    loss("KLDivLoss", reduction="batchmean")(SCORES, CHANCES),
    loss("PoissonNLLLoss")(SCORES, CHANCES),
    loss("GaussianNLLLoss")(SCORES, TARGETS, then(SCORES, lambda x: x.exp())),
    loss("TripletMarginLoss")(SCORES, SCORES, SCORES),
    loss("CosineEmbeddingLoss")(SCORES, SCORES, SIGNS),
    loss("MarginRankingLoss")(real(512), real(512), SIGNS),
    loss("HingeEmbeddingLoss")(real(512), SIGNS),
]
