import copy

import pytest

import emery
from emery import nn
from emery._parameters import SIZE
from emery.models._ready import ReadyModel
from emery.serialization import _classes
from tests.helpers import round_trip


class Mixed(ReadyModel):
    _rules = dict.fromkeys(["words", "hidden", "depth", "channels"], SIZE)

    def __init__(self, words=9, hidden=3, depth=2, channels=2):
        super().__init__()
        self._configure(words=words, hidden=hidden, depth=depth, channels=channels)
        self.embedding, self.head = nn.Embedding(words, 4), nn.Linear(4, words)
        self.head.weight = self.embedding.weight
        self.recurrent = nn.LSTM(4, hidden)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), depth)
        self.norm = nn.BatchNorm1d(channels, affine=False)
        self.register_buffer("offset", emery.ones(4), persistent=False)
        self._mark_built()

    def forward(self, ids):
        states = self.encoder(self.norm(self.embedding(ids) + self.offset))
        return self.head(states).sum() + self.recurrent(states)[0].sum()


def test_any_layers_load_and_tied_weights_stay_tied(monkeypatch):
    monkeypatch.setattr(_classes, "MODELS", ("models.Mixed",))
    monkeypatch.setattr(emery.models, "Mixed", Mixed, raising=False)
    model, ids = Mixed().double(), emery.randint(9, (5, 2))
    model(ids)
    loaded = round_trip(model.eval())
    assert loaded.head.weight is loaded.embedding.weight
    assert loaded.offset.dtype == emery.float64
    assert emery.equal(loaded(ids), model(ids))


def test_a_setting_that_the_repr_omits_counts_as_a_change():
    model = Mixed()
    assert copy.deepcopy(model)._is_as_built()
    model.encoder.layers[0].self_attn.dropout = 0.0
    assert not model._is_as_built()


@pytest.mark.parametrize("name", Mixed._rules)
def test_no_layer_takes_more_weights_than_were_saved(name):
    arguments, state, modes = Mixed()._saved_parts()
    with pytest.raises(ValueError, match="more weights than the file holds"):
        Mixed._from_saved_parts({**arguments, name: 10**12}, state, modes)
    assert Mixed(words=1000).words == 1000
