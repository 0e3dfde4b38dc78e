"""The peer of `extract.py`: a plain timm loop over a folder of pictures. `timm_peer.py FOLDER OUT.npy`."""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

BATCH = 32


def main(folder: Path, out: Path) -> None:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    files = sorted(folder.iterdir())
    features = []
    with torch.inference_mode():
        for start in range(0, len(files), BATCH):
            pictures = [transform(Image.open(file).convert("RGB")) for file in files[start : start + BATCH]]
            features.append(model(torch.stack(pictures)).numpy())
    np.save(out, np.concatenate(features))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
