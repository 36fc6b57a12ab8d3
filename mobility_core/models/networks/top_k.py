"""The `k` highest of thousands of values, faster than `ops.top_k` finds them."""

from typing import NamedTuple

from keras import ops

from mobility_core.models.networks.runtime import Tensor

BLOCK = 64  # values that are ruled out together, by their maximum


class TopK(NamedTuple):
    values: Tensor  # (n, k) falling
    indices: Tensor  # (n, k)


def top_k(values: Tensor, k: int) -> TopK:
    """The `k` highest in each row of (n, width) values, whose width is a multiple of `BLOCK`.

    They must all lie in the `k` blocks with the highest maxima, so only those blocks are searched.
    """
    _, width = values.shape
    block_count = width // BLOCK
    searched_count = min(k, block_count)

    blocks = ops.reshape(values, (-1, block_count, BLOCK))
    _, searched_blocks = ops.top_k(ops.max(blocks, axis=2), searched_count)  # (n, searched blocks)
    candidates = ops.reshape(take_in_rows(blocks, searched_blocks), (-1, searched_count * BLOCK))
    highest, candidate = ops.top_k(candidates, k)  # each (n, k)

    block = take_in_rows(searched_blocks, candidate // BLOCK)
    return TopK(values=highest, indices=block * BLOCK + candidate % BLOCK)


def take_in_rows(rows: Tensor, columns: Tensor) -> Tensor:
    """(n, k, ...) the (n, k) columns of each of (n, width, ...) rows, as one gather from the rows laid end to end."""
    _, width, *item_shape = rows.shape
    count, _ = ops.shape(columns)
    row_starts = ops.arange(count, dtype="int32")[:, None] * width
    end_to_end = ops.reshape(rows, (-1, *item_shape))
    return ops.take(end_to_end, row_starts + columns, axis=0)
