"""An image model from the Hugging Face hub or a folder, as the body of a classifier."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.utils import cached_file

from hedgerow.errors import HedgerowError, listed
from hedgerow.neural.classifiers import Classifier

# These take nothing but pixels, and fetch nothing more when they are built.
KINDS = (
    *("dinov2", "dinov2_with_registers", "vit", "deit", "resnet", "convnext", "convnextv2"),
    *("regnet", "mobilenet_v2"),
)
_USUAL = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_UNSAFE = ("auto_map", "attn_implementation", "quantization_config", "dtype", "torch_dtype")


class _Body(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        """A transformer's patches become a map, each with the summary token beside it."""
        found: Tensor = self.model(pixel_values=pixels).last_hidden_state
        if found.ndim == 4:
            return found
        side = pixels.shape[-1] // self.model.config.patch_size
        patches = found[:, -side * side :]
        both = torch.cat([patches, found[:, :1].expand_as(patches)], 2)
        return both.transpose(1, 2).unflatten(2, (side, side))


def fetch(name: str) -> tuple[Classifier, dict[str, Any], int]:
    """A classifier that has yet to get its head, its body's settings, and its pictures' side."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        settings = _read(name, "config.json")
        preparing = _USUAL | _read(name, "preprocessor_config.json", is_needed=False)
        model = transformers.AutoModel.from_pretrained(
            name,
            config=_config(settings),
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            attn_implementation="eager",
        )
    except HedgerowError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise HedgerowError(
            f'Cannot load the model "{name}": {cause} Give --pretrained a name on the Hugging Face '
            "hub, or a folder, with config.json and safetensors weights."
        ) from error
    size: Any = (
        preparing.get("crop_size") or preparing.get("size") or settings.get("image_size", 224)
    )
    side = size if isinstance(size, int) else max(own for own in size.values() if own)
    with torch.no_grad():
        n_features = _Body(model.eval())(torch.zeros(1, 3, side, side)).shape[1]
    net = Classifier(_Body(model), 3, n_features, 1)
    net.means[:, 0, 0] = 255 * torch.tensor(preparing["image_mean"])
    net.spreads[:, 0, 0] = 255 * torch.tensor(preparing["image_std"])
    return (
        net,
        {key: own for key, own in settings.items() if key not in ("id2label", "label2id")},
        side,
    )


def rebuilt(settings: dict[str, Any], n_features: int, n_classes: int) -> Classifier:
    """With random weights, and no network."""
    model = transformers.AutoModel.from_config(_config(settings), attn_implementation="eager")
    return Classifier(_Body(model), 3, n_features, n_classes)


def _read(name: str, file: str, is_needed: bool = True) -> dict[str, Any]:
    path = cached_file(name, file, _raise_exceptions_for_missing_entries=is_needed)
    if path is None and is_needed:
        raise OSError(f"it has no {file}.")
    return dict(json.loads(Path(path).read_text("utf-8"))) if path else {}


def _config(settings: dict[str, Any]) -> Any:
    if settings.get("model_type") not in KINDS:
        raise HedgerowError(
            f'The model is a "{settings.get("model_type")}". Choose one of {listed(KINDS, 20)}.'
        )
    if max(settings.get("num_hidden_layers", 0), sum(settings.get("depths", []))) > 500:
        raise HedgerowError("The model has over 500 layers, the limit.")
    plain = {key: own for key, own in settings.items() if key[0] != "_" and key not in _UNSAFE}
    return transformers.AutoConfig.for_model(**plain)
