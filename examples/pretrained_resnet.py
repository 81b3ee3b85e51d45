"""Classify a photograph with a ResNet-18 that was trained on ImageNet.

Run `python examples/pretrained_resnet.py WEIGHTS IMAGE`, where the weights are a safetensors file
such as that of timm/resnet18.a1_in1k on Hugging Face. It prints ImageNet's class numbers.
"""

from argparse import ArgumentParser
from pathlib import Path

import emery
from emery.models import resnet18
from emery.vision import transforms
from emery.vision.datasets.folder import default_loader

parser = ArgumentParser(description=__doc__)
parser.add_argument("weights", type=Path)
parser.add_argument("image", type=Path)
options = parser.parse_args()

model = resnet18().eval()
model.load_state_dict(emery.load(options.weights))
prepare = transforms.Compose(
    [
        transforms.Resize(256),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)
with emery.no_grad():
    logits = model(prepare(default_loader(options.image))[None])[0]
for probability, number in zip(*logits.softmax(0).topk(5), strict=True):
    print(f"class {number:3d}: {probability:.1%}")
