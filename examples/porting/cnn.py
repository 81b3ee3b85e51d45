"""A residual convolutional network finds the direction of stripes in noise."""

import math

import emery
import emery.nn.functional as F
from emery import nn, optim
from emery.utils.data import DataLoader, Dataset


class Stripes(Dataset):
    def __init__(self, count, size=16):
        rows, columns = emery.meshgrid(emery.arange(size), emery.arange(size), indexing="ij")
        self.labels = emery.randint(0, 4, (count,))
        angles = (self.labels * math.pi / 4).view(-1, 1, 1)
        waves = emery.sin(
            rows * angles.cos() + columns * angles.sin() + 6 * emery.rand(count, 1, 1)
        )
        self.images = waves + 1.5 * emery.randn_like(waves)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index].unsqueeze(0), int(self.labels[index])


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += x
        return self.relu(out)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 16, 5, padding="same")
        self.block = Block(16)
        self.dropout = nn.Dropout2d(0.1)
        self.head = nn.Linear(16, 4)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        x = self.dropout(self.block(F.max_pool2d(F.relu(self.stem(x)), 2)))
        x = F.adaptive_avg_pool2d(x, 1).view(x.size(0), -1)
        return F.log_softmax(self.head(x), dim=1)


def main():
    emery.manual_seed(0)
    emery.backends.cudnn.benchmark = True
    train_loader = DataLoader(Stripes(1024), batch_size=32, shuffle=True, num_workers=2)
    test_loader = DataLoader(Stripes(256), batch_size=128)
    model = Net()
    print(f"{sum(p.numel() for p in model.parameters() if p.requires_grad):,} parameters")
    optimizer = optim.SGD(
        model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4, nesterov=True
    )
    scheduler = optim.lr_scheduler.OneCycleLR(
        optimizer, 0.1, epochs=4, steps_per_epoch=len(train_loader)
    )

    for epoch in range(4):
        for data, target in train_loader:
            optimizer.zero_grad(set_to_none=True)
            loss = F.nll_loss(model(data), target)
            loss.backward()
            optimizer.step()
            scheduler.step()
        print(f"epoch {epoch + 1}  loss {loss.item():.4f}  rate {scheduler.get_last_lr()[0]:.4f}")

    model.eval()
    correct = 0
    with emery.inference_mode():
        for data, target in test_loader:
            prediction = model(data).argmax(dim=1, keepdim=True)
            correct += prediction.eq(target.view_as(prediction)).sum().item()
    print(f"test accuracy {correct / len(test_loader.dataset):.3f}")


if __name__ == "__main__":
    main()
