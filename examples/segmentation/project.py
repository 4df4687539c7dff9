"""A small U-Net that labels each pixel of a made-up, noisy picture: background, disc or square."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import Dataset

SIDE = 16
CLASSES = 3


def picture(generator: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw an image [1, SIDE, SIDE] of one disc and one square, and its mask [SIDE, SIDE]."""
    pixels = torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)).view(SIDE, SIDE, 2)
    mask = torch.zeros(SIDE, SIDE, dtype=torch.int64)
    disc, square = 3 + (SIDE - 6) * torch.rand(2, 2, generator=generator)
    mask[(pixels - disc).norm(dim=-1) < 3.5] = 1
    mask[(pixels - square).abs().amax(-1) < 2.5] = 2
    brightness = torch.tensor([0.0, 1.0, 1.5])[mask]
    noise = torch.randn(SIDE, SIDE, generator=generator)
    return (brightness + 0.8 * noise)[None], mask


class Shapes(Dataset):
    def __init__(self, count: int, seed: int, augments: bool = False) -> None:
        generator = torch.Generator().manual_seed(seed)
        self.pictures = [picture(generator) for _ in range(count)]
        self.augments = augments

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        image, mask = self.pictures[index]
        if self.augments and torch.rand(()) < 0.5:
            return image.flip(-1), mask.flip(-1)
        return image, mask


def load() -> dict[str, Dataset]:
    return {
        "train": Shapes(32, seed=0, augments=True),
        "validation": Shapes(32, seed=1),
        "test": Shapes(96, seed=2),
    }


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    def __init__(self, inputs: int, channels: int, classes: int) -> None:
        super().__init__()
        self.fine = block(inputs, channels)
        self.coarse = nn.Sequential(
            nn.MaxPool2d(2),
            block(channels, 2 * channels),
            nn.ConvTranspose2d(2 * channels, channels, 2, stride=2),
        )
        self.joined = block(2 * channels, channels)
        self.head = nn.Conv2d(channels, classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return logits [rows, classes, height, width]."""
        fine = self.fine(images)
        return self.head(self.joined(torch.cat([fine, self.coarse(fine)], 1)))


def build(params: dict, input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    return UNet(input_shape[0], params["filters"], outputs)


def loss(outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(outputs, masks)


def metrics(outputs: torch.Tensor, masks: torch.Tensor) -> dict[str, float]:
    """Average each class's intersection over union, on the pixels of all rows together."""
    predicted = outputs.argmax(1)
    ratios = []
    for label in range(CLASSES):
        both = (predicted == label) & (masks == label)
        either = (predicted == label) | (masks == label)
        ratios.append(both.sum().item() / max(either.sum().item(), 1))
    return {"iou": sum(ratios) / CLASSES}
