"""The networks of examples/networks in PyTorch: the judge of kiln's results, and the source of its peers.
The transformers are Hugging Face's own. The others have batch norm folded and channels last, as one would
deploy them."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from weights import PUBLISHED

Weights = dict[str, Tensor]


def convolution(weight: Tensor, bias: Tensor | None, stride: int = 1) -> nn.Module:
    outputs, inputs, side, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=bias is not None)
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
    return layer.eval()


def conv_norm(w: Weights, conv: str, norm: str, stride: int, eps: float = 1e-5) -> nn.Module:
    batch_norm = nn.BatchNorm2d(len(w[f"{norm}.bias"]), eps).eval()
    parts = ("weight", "bias", "running_mean", "running_var")
    batch_norm.load_state_dict({part: w[f"{norm}.{part}"] for part in parts})
    return nn.utils.fuse_conv_bn_eval(convolution(w[f"{conv}.weight"], None, stride), batch_norm)


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + self.shortcut(x)


def resnet18(w: Weights) -> nn.Module:
    layers = [conv_norm(w, "conv1", "bn1", 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        down = f"{name}.downsample"
        shortcut = conv_norm(w, f"{down}.0", f"{down}.1", 2) if f"{down}.0.weight" in w else None
        first = conv_norm(w, f"{name}.conv1", f"{name}.bn1", 2 if shortcut else 1)
        second = conv_norm(w, f"{name}.conv2", f"{name}.bn2", 1)
        layers += [Residual(first, nn.ReLU(True), second, shortcut=shortcut), nn.ReLU(True)]
    head = nn.Linear(512, 1000)
    head.load_state_dict({"weight": w["fc.weight"], "bias": w["fc.bias"]})
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


def yolo_conv(w: Weights, name: int | str, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv_norm(w, f"model.{name}.conv", f"model.{name}.bn", stride, 1e-3), nn.SiLU(True))


class C3(nn.Module):
    def __init__(self, w: Weights, name: int, depth: int = 1) -> None:
        super().__init__()
        self.cv1, self.cv2, self.cv3 = (yolo_conv(w, f"{name}.cv{i}") for i in (1, 2, 3))
        block = Residual if name < 9 else nn.Sequential
        self.m = nn.Sequential(
            *(block(*(yolo_conv(w, f"{name}.m.{i}.cv{j}") for j in (1, 2))) for i in range(depth))
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat((self.m(self.cv1(x)), self.cv2(x)), 1))


class Detect(nn.Module):
    def __init__(self, w: Weights, level: int, anchors: list[int]) -> None:
        super().__init__()
        self.conv = convolution(w[f"model.24.m.{level}.weight"], w[f"model.24.m.{level}.bias"])
        self.stride, self.side = 8 << level, 80 >> level
        rows, columns = torch.meshgrid([torch.arange(self.side)] * 2, indexing="ij")
        self.register_buffer("grid", torch.stack((columns, rows), 2) - 0.5)
        self.register_buffer("anchors", torch.tensor(anchors).float().view(3, 1, 1, 2))

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x).view(3, 85, self.side, self.side).permute(0, 2, 3, 1).sigmoid()
        centre, size, scores = y.split((2, 2, 81), 3)
        parts = (centre * 2 + self.grid) * self.stride, (size * 2) ** 2 * self.anchors, scores
        return torch.cat(parts, 3).reshape(-1, 85)


class Yolo(nn.Module):
    def __init__(self, w: Weights) -> None:
        super().__init__()
        layers = {
            name: yolo_conv(w, name, 1 if name in (10, 14) else 2) for name in (0, 1, 3, 5, 7, 10, 14, 18, 21)
        }
        layers |= {name: C3(w, name, {4: 2, 6: 3}.get(name, 1)) for name in (2, 4, 6, 8, 13, 17, 20, 23)}
        self.layers = nn.ModuleList(layers.get(name) for name in range(24))
        self.squeeze, self.merge = yolo_conv(w, "9.cv1"), yolo_conv(w, "9.cv2")
        anchors = [10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]
        self.heads = nn.ModuleList(Detect(w, level, sizes) for level, sizes in enumerate(anchors))

    def forward(self, x: Tensor) -> Tensor:
        seen: list[Tensor] = []
        for name, layer in enumerate(self.layers):
            if name == 9:
                levels = [self.squeeze(x)]
                for _ in range(3):
                    levels.append(F.max_pool2d(levels[-1], 5, 1, 2))
                x = self.merge(torch.cat(levels, 1))
            elif name in (11, 15):
                x = F.interpolate(x, scale_factor=2.0)
            elif layer is None:
                x = torch.cat((x, seen[{12: 6, 16: 4, 19: 14, 22: 10}[name]]), 1)
            else:
                x = layer(x)
            seen.append(x)
        return torch.cat([head(seen[name]) for head, name in zip(self.heads, (17, 20, 23), strict=True)])


class Vit(nn.Module):
    def __init__(self) -> None:
        from transformers import ViTForImageClassification

        super().__init__()
        self.model = ViTForImageClassification.from_pretrained(PUBLISHED["vit"])

    def forward(self, image: Tensor) -> Tensor:
        return self.model(image).logits


class MiniLm(nn.Module):
    def __init__(self) -> None:
        from transformers import BertModel

        super().__init__()
        self.model = BertModel.from_pretrained(PUBLISHED["minilm"], add_pooling_layer=False)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        x = self.model(tokens[None], attention_mask=mask[None, None, None]).last_hidden_state[0]
        return F.normalize((x * mask[:, None]).sum(0) / mask.sum(), dim=0)


class Step(nn.Module):
    """The loss and the new weights. The gradients are written out, which is faster than autograd."""

    def forward(self, x: Tensor, labels: Tensor, rate: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
        w1, b1, w2, b2 = weights
        hidden = torch.addmm(b1, x, w1).relu()
        log_p = torch.addmm(b2, hidden, w2).log_softmax(1)
        wanted = (labels.long()[:, None] == torch.arange(10)).float()
        d_scores = (wanted - log_p.exp()) * (rate / len(x))
        d_hidden = d_scores @ w2.T * (hidden > 0)
        first = torch.addmm(w1, x.T, d_hidden), b1 + d_hidden.sum(0)
        second = torch.addmm(w2, hidden.T, d_scores), b2 + d_scores.sum(0)
        return (log_p * wanted).sum() / -len(x), *first, *second


def autograd_losses(batches: list[tuple[Tensor, Tensor]], rate: float, start: list[Tensor]) -> list[float]:
    w1, b1, w2, b2 = weights = [w.clone().requires_grad_() for w in start]
    optimiser = torch.optim.SGD(weights, rate)
    losses = []
    for x, labels in batches:
        optimiser.zero_grad()
        loss = F.cross_entropy((x @ w1 + b1).relu() @ w2 + b2, labels.long())
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def digits(count: int) -> list[tuple[Tensor, Tensor]]:
    """Batches of ten patterns under noise."""
    patterns = torch.rand(10, 784)
    labels = torch.randint(10, (count, 64))
    return [(0.3 * patterns[batch] + 0.7 * torch.rand(64, 784), batch.byte()) for batch in labels]


def build(name: str, weights: Path) -> tuple[nn.Module, tuple[Any, ...]]:
    """A network and seeded arguments for it."""
    torch.manual_seed(0)
    if name == "sgd":
        layers = torch.randn(784, 128) / 28, torch.zeros(128), torch.randn(128, 10) / 12, torch.zeros(10)
        return Step().eval(), (*digits(1)[0], torch.tensor(0.1), *layers)
    if name == "minilm":
        return MiniLm().eval(), (torch.randint(1000, 30000, (128,)), torch.arange(128) < 100)
    if name == "vit":
        return Vit().eval(), (torch.randn(1, 3, 224, 224),)
    model, side = (
        (resnet18(load_file(weights)), 224) if name == "resnet18" else (Yolo(load_file(weights)), 640)
    )
    return model.eval().to(memory_format=torch.channels_last), (torch.rand(1, 3, side, side),)
