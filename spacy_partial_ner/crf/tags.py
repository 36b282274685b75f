"""BILUO tag ids, the legal moves between them, and the biases of equation 7.

Tag 0 is O. The type at index i owns the four tags from 1 + 4i: B, I, L and U.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

UNKNOWN = -1
OUTSIDE = 0
BEGIN, INSIDE, LAST, UNIT = 1, 2, 3, 4
TAGS_PER_TYPE = 4


def count_tags(n_types: int) -> int:
    return 1 + TAGS_PER_TYPE * n_types


def span_tags(type_index: int, length: int) -> np.ndarray:
    roles = [UNIT] if length == 1 else [BEGIN, *[INSIDE] * (length - 2), LAST]
    return np.array(roles) + TAGS_PER_TYPE * type_index


def roles(tags: Tensor) -> Tensor:
    """OUTSIDE, BEGIN, INSIDE, LAST or UNIT for each tag id."""
    return torch.where(tags == OUTSIDE, OUTSIDE, (tags - 1) % TAGS_PER_TYPE + 1)


def type_indices(tags: Tensor) -> Tensor:
    """The type of each tag id; -1 for O."""
    return (tags - 1) // TAGS_PER_TYPE


@lru_cache(maxsize=64)
def legal_moves(n_tags: int, device: torch.device) -> Tensor:
    """[from, to]: whether one tag may follow another."""
    tags = torch.arange(n_tags, device=device)
    role, kind = roles(tags), type_indices(tags)
    is_open = ((role == BEGIN) | (role == INSIDE))[:, None]
    continues = ((role == INSIDE) | (role == LAST))[None, :]
    return torch.where(is_open, continues & (kind[:, None] == kind[None, :]), ~continues)


def forbid_illegal(transitions: Tensor) -> Tensor:
    legal = legal_moves(len(transitions), transitions.device)
    return transitions.double().masked_fill(~legal, -math.inf)


def tags_of_types(types: Tensor) -> Tensor:
    """Widen a mask over types [..., types] to one over tags [..., tags], with O unset."""
    return torch.nn.functional.pad(types.repeat_interleave(TAGS_PER_TYPE, dim=-1), (1, 0))


def space_edges(is_space: Tensor, n_tags: int) -> Tensor:
    """[tokens, tags]: the tags that would begin or end an entity on white space."""
    role = roles(torch.arange(n_tags, device=is_space.device))
    return is_space[:, None] & (role != OUTSIDE) & (role != INSIDE)


def allowed_tags(gold: Tensor, n_tags: int) -> Tensor:
    """[tokens, tags]: the gold tag alone, or every tag where it is UNKNOWN."""
    gold = gold[:, None]
    return (gold == torch.arange(n_tags, device=gold.device)) | (gold == UNKNOWN)


def discount_biases(
    allowed: Tensor, alternative: Tensor, gold_discount: float, partition_discount: float
) -> tuple[Tensor, Tensor]:
    """The log weights [tokens, tags] of the partition and of the gold energy (equations 5, 6)."""
    zeros = torch.zeros(allowed.shape, dtype=torch.float64, device=allowed.device)
    partition = zeros.masked_fill(alternative, _log(partition_discount))
    gold = zeros.masked_fill_(~allowed, -math.inf).masked_fill_(alternative, _log(gold_discount))
    return partition, gold


def _log(weight: float) -> float:
    return math.log(weight) if weight else -math.inf
