"""A small GPT learns to write six digits backwards."""

import math

import emery
import emery.nn as nn
from emery.nn import functional as F

emery.manual_seed(0)
DIGITS, WIDTH, HEADS, STEPS = 6, 48, 4, 200


class Attention(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.fused = fused
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("mask", emery.tril(emery.ones(2 * DIGITS, 2 * DIGITS))[None, None])

    def forward(self, x):
        B, T, C = x.size()
        q, k, v = (
            part.view(B, T, HEADS, C // HEADS).transpose(1, 2)
            for part in self.qkv(x).split(C, dim=2)
        )
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            scores = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
            y = (
                F.softmax(scores.masked_fill(self.mask[:, :, :T, :T] == 0, float("-inf")), dim=-1)
                @ v
            )
        return self.out(y.transpose(1, 2).contiguous().view(B, T, C))


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = Attention(fused)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleDict(
            {
                "tokens": nn.Embedding(10, WIDTH),
                "positions": nn.Embedding(2 * DIGITS, WIDTH),
                "blocks": nn.ModuleList([Block(fused) for fused in (True, False)]),
                "norm": nn.LayerNorm(WIDTH),
            }
        )
        self.head = nn.Linear(WIDTH, 10, bias=False)

    def forward(self, tokens):
        x = self.parts.tokens(tokens) + self.parts.positions(
            emery.arange(tokens.size(1), device=tokens.device)
        )
        for block in self.parts.blocks:
            x = block(x)
        return self.head(self.parts.norm(x))

    @emery.no_grad()
    def generate(self, tokens, count, top_k=1):
        for _ in range(count):
            logits = self(tokens)[:, [-1], :].squeeze(1)
            best, _ = emery.topk(logits, top_k)
            logits[logits < best[:, [-1]]] = -float("Inf")
            tokens = emery.cat(
                (tokens, emery.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1
            )
        return tokens


model = GPT()
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = emery.optim.AdamW(groups, betas=(0.9, 0.95))
scaler = emery.amp.GradScaler("cpu", enabled=False)

for step in range(STEPS):
    for group in optimizer.param_groups:
        group["lr"] = 5e-3 * min((step + 1) / 20, (1 + math.cos(math.pi * step / STEPS)) / 2)
    for _ in range(2):
        digits = emery.randint(10, (16, DIGITS))
        text = emery.cat([digits, digits.flip(1)], dim=1)
        targets = text[:, 1:].clone()
        targets[:, : DIGITS - 1] = -1
        logits = model(text[:, :-1])
        loss = F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=-1)
        scaler.scale(loss / 2).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad(set_to_none=True)
    if step % 50 == 0:
        print(f"step {step}: loss {loss.item():.4f}")

digits = emery.randint(10, (200, DIGITS))
answers = model.eval().generate(digits, DIGITS)[:, DIGITS:]
print(f"right answers {(answers == digits.flip(1)).all(dim=1).float().mean():.3f}")
