"""The CRF's inner loops. They fill the arrays that they are given, scratch space included.

BILUO allows two kinds of move. Inside a mention, B and I go on to their own type's I or L, which
costs a constant for each type. Between mentions, any tag that closes (O, L, U) goes on to any that
opens (O, B, U). Those moves are the square matrix `outer`, and the only quadratic part.
"""

import math

import numpy as np

from .jit import compiled

Array = np.ndarray
# One token can shrink a weight by exp(-2 * MAX_SPREAD) at most, so none can go from
# _MIN_WEIGHT to 0 unnoticed.
MAX_SPREAD, _MIN_WEIGHT = 80.0, 1e-200


@compiled()
def weigh(scores: Array, lengths: Array, weights: Array, log_z: Array, is_hard: Array) -> None:
    """Each tag's weight against its token's best. `log_z` gets the sum of the best scores, and a
    sequence `is_hard` if some token's scores lie too far apart."""
    end = 0
    for row in range(len(lengths)):
        start, end = end, end + lengths[row]
        for token in range(start, end):
            peak = -1e300
            for tag in range(scores.shape[1]):
                peak = scores[token, tag] if scores[token, tag] > peak else peak
            log_z[row] += peak
            for tag in range(scores.shape[1]):
                gap = peak - scores[token, tag]
                is_hard[row] |= (gap > MAX_SPREAD) & (gap < math.inf)
                weights[token, tag] = math.exp(-gap)


@compiled()
def backward(
    weights: Array,
    moves: Array,
    outer: Array,
    outer_t: Array,
    closing: Array,
    opening: Array,
    lengths: Array,
    is_hard: Array,
    cutoff: float,
    ahead: Array,
    reach: Array,
    log_z: Array,
    scratch: Array,
) -> None:
    """`ahead` gets the weight of each tag and all that follows it, scaled to sum to 1, and `reach`
    each tag's weight of moving on to that. The scales' logs are added to `log_z`. A sequence
    `is_hard`, and is left unfinished, if a path could be lost.

    An outer move is left out if the tags at both its ends weigh less than `cutoff`.
    """
    n_tags, n_outer, end = len(moves), len(outer), 0
    opens, onward = scratch[0], scratch[1]
    for row in range(len(lengths)):
        start, end = end, end + lengths[row]
        for token in range(end - 1, start - 1, -1):
            scale, lost = 0.0, is_hard[row]
            for tag in range(n_tags):
                following = moves[tag, 0] if token == end - 1 else reach[token + 1, tag]
                ahead[token, tag] = weights[token, tag] * following
                scale += ahead[token, tag]
            for tag in range(n_tags):
                ahead[token, tag] /= scale
                lost |= (ahead[token, tag] > 0) & (ahead[token, tag] < _MIN_WEIGHT)
            if lost or not scale > 0:
                is_hard[row] = True
                break
            log_z[row] += math.log(scale)
            for b in range(1, n_tags, 4):
                inside, last = ahead[token, b + 1], ahead[token, b + 2]
                reach[token, b] = moves[b, b + 1] * inside + moves[b, b + 2] * last
                reach[token, b + 1] = moves[b + 1, b + 1] * inside + moves[b + 1, b + 2] * last
            for j in range(n_outer):
                opens[j], onward[j] = ahead[token, opening[j]], 0.0
            for j in range(n_outer if cutoff else 0):
                if j == 0 or weights[token, opening[j]] >= cutoff:
                    for i in range(n_outer):
                        onward[i] += outer_t[j, i] * opens[j]
            for i in range(n_outer):
                total = onward[i]
                if i == 0 or token > start and weights[token - 1, closing[i]] >= cutoff:
                    total = 0.0
                    for j in range(n_outer):
                        total += outer[i, j] * opens[j]
                reach[token, closing[i]] = total
        if end > start and not is_hard[row]:
            is_hard[row] = not reach[start, 0] > 0
            log_z[row] += math.log(reach[start, 0])


@compiled()
def forward(
    weights: Array,
    moves: Array,
    outer: Array,
    outer_t: Array,
    closing: Array,
    opening: Array,
    lengths: Array,
    is_hard: Array,
    cutoff: float,
    ahead: Array,
    reach: Array,
    marginals: Array,
    scratch: Array,
) -> None:
    """Each token's marginals from the last one's. `reach` is left holding each tag's chance at the
    token before, over its old value: times a move and `ahead`, that is the move's chance."""
    n_tags, n_outer, end = len(moves), len(outer), 0
    faint, into = scratch[0], scratch[1]
    for row in range(len(lengths)):
        start, end = end, end + lengths[row]
        for token in range(start, start if is_hard[row] else end):
            for tag in range(n_tags):
                before = marginals[token - 1, tag] if token > start else 1.0 * (tag == 0)
                reach[token, tag] = before / reach[token, tag] if before > 0 else 0.0
            for b in range(1, n_tags, 4):
                for to in range(b + 1, b + 3):
                    inward = reach[token, b] * moves[b, to] + reach[token, b + 1] * moves[b + 1, to]
                    marginals[token, to] = inward * ahead[token, to]
            for j in range(n_outer):
                into[j] = 0.0
            for i in range(n_outer):
                faint[i] = share = reach[token, closing[i]]
                if share > 0 and (i == 0 or weights[token - 1, closing[i]] >= cutoff):
                    faint[i] = 0.0
                    for j in range(n_outer):
                        into[j] += share * outer[i, j]
            for j in range(n_outer):
                total = into[j]
                if cutoff and (j == 0 or weights[token, opening[j]] >= cutoff):
                    for i in range(n_outer):
                        total += faint[i] * outer_t[j, i]
                marginals[token, opening[j]] = total * ahead[token, opening[j]]


@compiled()
def viterbi(
    scores: Array,
    transitions: Array,
    outer: Array,
    closing: Array,
    opening: Array,
    lengths: Array,
    spread: float,
    best: Array,
    path: Array,
    into: Array,
) -> None:
    """A closing tag that is further than the `spread` of `outer` behind the best leads nowhere."""
    n_tags, n_outer, end = len(transitions), len(outer), 0
    for length in lengths:
        start, end = end, end + length
        for tag in range(n_tags if length else 0):
            best[start, tag] = transitions[0, tag] + scores[start, tag]
        for token in range(start + 1, end):
            for b in range(1, n_tags, 4):
                for to in range(b + 1, b + 3):
                    first = best[token - 1, b] + transitions[b, to]
                    later = best[token - 1, b + 1] + transitions[b + 1, to]
                    best[token, to] = (first if first > later else later) + scores[token, to]
            top = -math.inf
            for i in range(n_outer):
                so_far, into[i] = best[token - 1, closing[i]], -math.inf
                top = so_far if so_far > top else top
            for i in range(n_outer):
                so_far = best[token - 1, closing[i]]
                if so_far >= top - spread:
                    for j in range(n_outer):
                        new, old = so_far + outer[i, j], into[j]
                        into[j] = new if new > old else old
            for j in range(n_outer):
                best[token, opening[j]] = into[j] + scores[token, opening[j]]
        following = 0
        for token in range(end - 1, start - 1, -1):
            top, chosen = -math.inf, 0
            for tag in range(n_tags):
                if best[token, tag] + transitions[tag, following] > top:
                    top, chosen = best[token, tag] + transitions[tag, following], tag
            following = path[token] = chosen


@compiled()
def find_spans(
    marginals: Array,
    ahead: Array,
    is_hard: Array,
    transitions: Array,
    lengths: Array,
    starts: Array,
    path: Array,
    floor: float,
    spans: Array,
    chances: Array,
    totals: Array,
) -> None:
    """The mentions of `path`, or if that is empty all spans likelier than `floor`.

    `spans` [3, room] gets their starts, ends and types, as far as it has room, and `totals` how
    many there are up to the end of each sequence. A span's probability is the marginal of its
    first tag, times the chance of each later tag after the one before.
    """
    count, end, has_path = 0, 0, len(path) > 0
    for row in range(len(lengths)):
        start, end = end, end + lengths[row]
        for first in range(start, end):
            for b in range(1, len(transitions), 4):
                # The tags on which the span goes on and ends, and its chances of each.
                going_tag, ending_tag = b, b + 3
                going, ending = marginals[first, going_tag], marginals[first, ending_tag]
                for last in range(first, end):
                    if last > first:
                        inside, final = ahead[last, b + 1], ahead[last, b + 2]
                        odds = inside - final if is_hard[row] else math.log(inside / final)
                        odds += transitions[going_tag, b + 1] - transitions[going_tag, b + 2]
                        going_tag, ending_tag = b + 1, b + 2
                        going, ending = going / (1 + math.exp(-odds)), going / (1 + math.exp(odds))
                    if path[last] == ending_tag if has_path else ending > floor:
                        if count < len(chances):
                            spans[0, count] = starts[row] + first - start
                            spans[1, count] = starts[row] + last + 1 - start
                            spans[2, count], chances[count] = b // 4, ending
                        count += 1
                    if not (path[last] == going_tag if has_path else going > floor):
                        break
        totals[row] = count
