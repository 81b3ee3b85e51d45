"""Continue a text with GPT-2.

Run `python examples/pretrained_gpt.py FOLDER "Once upon a time"`, where the folder has
model.safetensors, vocab.json and merges.txt, as distilbert/distilgpt2 on Hugging Face does.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

from emery.models import GPT
from emery.text import BPETokenizer

parser = ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("prompt")
parser.add_argument("--tokens", type=int, default=60, help="the most to add")
parser.add_argument("--temperature", type=float, default=0.8)
options = parser.parse_args()
sys.stdout.reconfigure(errors="backslashreplace")  # For letters that the terminal lacks.

model, tokenizer = GPT.from_pretrained(options.folder), BPETokenizer.load(options.folder)
end = tokenizer.vocab["<|endoftext|>"]
prompt = tokenizer.encode(options.prompt) or [end]
ids = model.generate(
    prompt, options.tokens, temperature=options.temperature, top_k=50, end_token=end
)
print(options.prompt + tokenizer.decode(ids, skip_special_tokens=True))
