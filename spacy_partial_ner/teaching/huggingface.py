"""A Hugging Face token-classification model as a tagger of raw text of any length."""

import re
from collections import Counter

import numpy as np
import torch

from ..data.formats.records import Mention
from ..data.formats.schemes import Tag, decode, parse_tag
from ..files import InputError

_WORD = re.compile(r"\w+|\S")
# Taggers are mostly fine-tuned on single sentences, and go wrong at positions that they never saw.
_MAX_PIECES = 128
_WINDOWS_A_CALL = 16


class HuggingFaceTagger:
    """transformers' own pipeline groups B- and I- tags only, and can cut a word in two."""

    def __init__(self, name: str, gpu_id: int):
        try:
            from transformers import AutoModelForTokenClassification, AutoTokenizer
        except ImportError:
            raise InputError(name, 'this teacher needs: pip install ".[transformers]"') from None
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            model, report = AutoModelForTokenClassification.from_pretrained(
                name, output_loading_info=True
            )
        except OSError as error:
            cause = f"no such file, and no such Hugging Face model: {str(error).splitlines()[0]}"
            raise InputError(name, cause) from None
        if any("classifier" in key for key in report["missing_keys"]):
            raise InputError(name, "this model has no trained token-classification layer")
        self.model = model.to(f"cuda:{gpu_id}" if gpu_id >= 0 else "cpu").eval()
        labels = model.config.id2label
        self.tags = [parse_tag(labels[i]) or Tag("I", labels[i]) for i in range(len(labels))]
        self.types = frozenset(tag.label for tag in self.tags if tag.role not in "O-")

    def __call__(self, text: str) -> list[Mention]:
        """Each word takes the tag of its first piece, from the window that it is deepest in."""
        size = min(self.tokenizer.model_max_length, _MAX_PIECES)
        windows = self.tokenizer(
            text,
            truncation=True,
            max_length=size,
            stride=size // 4,
            padding=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        inputs = [windows[key].split(_WINDOWS_A_CALL) for key in ("input_ids", "attention_mask")]
        with torch.no_grad():
            best = [
                self.model(ids.to(self.model.device), mask.to(self.model.device)).logits.argmax(2)
                for ids, mask in zip(*inputs)
            ]
        tag_at, depth_at = np.full(len(text), -1), np.full(len(text), -1)
        for tags, offsets in zip(torch.cat(best).tolist(), windows["offset_mapping"].tolist()):
            for position, (tag, (start, end)) in enumerate(zip(tags, offsets)):
                depth = min(position, size - position)
                if start < end and depth > depth_at[start]:
                    tag_at[start:end], depth_at[start:end] = tag, depth
        words = [match.span() for match in _WORD.finditer(text) if tag_at[match.start()] >= 0]
        return decode(words, [self.tags[tag_at[start]] for start, _ in words], Counter())[0]
