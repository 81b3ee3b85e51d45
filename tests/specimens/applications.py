"""What the command saves, the tools for text, and agents."""

import tempfile
from operator import methodcaller
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
from PIL import Image

from emery import modelling, models, rl, text
from tests.specimens import Specimen, scattered
from tests.specimens.estimators import LABELS, NEW, NEW_TEXTS, TARGETS, TEXTS, X

_SENTENCES = [each.split() for each in TEXTS]
_TABLE = pd.DataFrame(
    {
        "size": np.tile(X[:, 0], 2) + np.arange(36) / 100,
        "colour": np.tile(np.where(X[:, 1] > 2, "red", "blue"), 2),
        "day": [f"2020-{1 + row % 12:02}-{13 + row // 3}" for row in range(36)],
        "grade": np.tile(np.array(["a", "b", "c"])[LABELS], 2),
        "price": np.tile(TARGETS, 2),
    }
)
_PICTURES = (scattered(6, 8, 8) * 60).astype(np.uint8)


def _predictor(inputs, labels, network):
    """With a smaller network than it would choose."""
    predictor = modelling.Predictor(epochs=1).fit(inputs, labels)
    predictor.network_ = network.eval()
    return predictor


def _table_model(target):
    return Specimen(
        lambda: modelling.train(_TABLE, "linear", target=target)[1],
        {"apply": lambda model: model.apply(_TABLE[:3])[0]},
    )


def _write_pictures(folder):
    for number, picture in enumerate(_PICTURES[:2]):
        Image.fromarray(picture).save(path := folder / f"{number}.png")
        yield path


def _write_texts(folder):
    for number in range(24):
        (path := folder / "ab"[number % 2] / f"{number}.txt").parent.mkdir(exist_ok=True)
        path.write_text(f"{TEXTS[number % 2]} {'ha ' * number}")
        yield path


def _picture_model():
    network = models.CNN((1, 8, 8), 2, (2,), ())
    return modelling.FolderModel("images", _predictor(_PICTURES, list("ababab"), network))


def _text_model():
    with tempfile.TemporaryDirectory() as folder:
        list(_write_texts(Path(folder)))
        return modelling.train(folder, "linear")[1]


def _folder_model(make, write):
    def predict_proba(model):
        with tempfile.TemporaryDirectory() as folder:
            files = write(Path(folder))
            return model.predict_proba([next(files), next(files)])

    return Specimen(make, {"predict_proba": predict_proba})


def _agent(kind, environment, observations, *policy, **settings):
    def learn_more(agent):
        agent.set_env(gymnasium.make(environment))
        agent.learn(8, progress_bar=False)

    def make():
        agent = kind(*policy, gymnasium.make(environment), seed=0, **settings)
        return agent.learn(16, progress_bar=False)

    recorded = {"predict": lambda agent: agent.predict(observations, deterministic=True)[0]}
    return Specimen(make, recorded, (learn_more,), kind.save, kind.load)


_SMALL = {"batch_size": 4, "policy_kwargs": {"net_arch": [3]}}

SPECIMENS = {
    "Predictor": Specimen(
        lambda: _predictor(X, LABELS, models.MLP(3, 3, (4,))),
        {name: methodcaller(name, NEW) for name in ("predict", "predict_proba")},
    ),
    "TableModel-classes": _table_model("grade"),
    "TableModel-numbers": _table_model("price"),
    "FolderModel-images": _folder_model(_picture_model, _write_pictures),
    "FolderModel-texts": _folder_model(_text_model, _write_texts),
    "BPETokenizer": Specimen(
        lambda: text.BPETokenizer.train(TEXTS, 265, special_tokens=["<s>"]),
        {
            "encode": methodcaller("encode_batch", ["<s>", *NEW_TEXTS]),
            "decode": methodcaller("decode", [70, 258, 264]),
        },
    ),
    "Vocabulary": Specimen(
        lambda: text.Vocabulary.build(_SENTENCES, end="</s>"),
        {"encode": methodcaller("encode_batch", [["dog", "owl"], []])},
        (methodcaller("decode", [3, 4]),),
    ),
    "Word2Vec": Specimen(
        lambda: text.Word2Vec(_SENTENCES, vector_size=3, min_count=1),
        {"most_similar": lambda model: model.wv.most_similar("dog", topn=2)},
        (lambda model: model.wv.to_embedding(),),
    ),
    "DQN": _agent(
        rl.DQN,
        "CartPole-v1",
        scattered(5, 4) - 2,
        "MlpPolicy",
        learning_starts=4,
        buffer_size=9,
        **_SMALL,
    ),
    "PPO": _agent(
        rl.PPO, "Pendulum-v1", scattered(3, 3) / 5, "MlpPolicy", n_steps=8, n_epochs=1, **_SMALL
    ),
    "QLearning": _agent(rl.QLearning, "CliffWalking-v1", np.array([36, 24, 25])),
}
