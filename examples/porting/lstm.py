"""An LSTM language model with tied weights learns to count in words."""

import math

import emery
import emery.nn as nn

emery.manual_seed(0)
NAMES = "zero one two three four five six seven eight nine".split()
words = [
    word for number in range(1000) for word in [*(NAMES[int(d)] for d in str(number % 50)), "."]
]
vocabulary = sorted(set(words))
BATCH, STEPS, WIDTH = 10, 20, 48

data = emery.LongTensor([vocabulary.index(word) for word in words])
data = data.narrow(0, 0, len(data) // BATCH * BATCH).view(BATCH, -1).t().contiguous()


class LanguageModel(nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.encoder = nn.Embedding(tokens, WIDTH)
        self.rnn = nn.LSTM(WIDTH, WIDTH, num_layers=2, dropout=0.1)
        self.decoder = nn.Linear(WIDTH, tokens)
        self.decoder.weight = self.encoder.weight

    def forward(self, tokens, hidden):
        output, hidden = self.rnn(self.encoder(tokens), hidden)
        return self.decoder(output).view(-1, self.decoder.out_features), hidden

    def initial_state(self, batch):
        weight = next(self.parameters())
        return weight.new_zeros(2, batch, WIDTH), weight.new_zeros(2, batch, WIDTH)


model = LanguageModel(len(vocabulary))
criterion = nn.CrossEntropyLoss()
optimizer = emery.optim.RMSprop(model.parameters(), lr=0.005)

for epoch in range(12):
    hidden, losses = model.initial_state(BATCH), []
    for start in range(0, data.size(0) - 1, STEPS):
        length = min(STEPS, len(data) - 1 - start)
        output, hidden = model(data[start : start + length], tuple(h.detach() for h in hidden))
        loss = criterion(output, data[start + 1 : start + 1 + length].reshape(-1))
        model.zero_grad()
        loss.backward()
        emery.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        losses.append(loss.detach())
    mean_loss = emery.stack(losses).mean()
    print(f"epoch {epoch + 1:2d}  perplexity {math.exp(mean_loss):.2f}")

model.eval()
token, hidden, sample = emery.zeros(1, 1, dtype=emery.long), model.initial_state(1), []
with emery.no_grad():
    for _ in range(20):
        output, hidden = model(token, hidden)
        choice = emery.multinomial(output.squeeze().div(0.5).exp().cpu(), 1)[0]
        token.fill_(choice)
        sample.append(vocabulary[choice])
print(" ".join(sample))
print(f"probability of the right word {emery.exp(-mean_loss):.3f}")
