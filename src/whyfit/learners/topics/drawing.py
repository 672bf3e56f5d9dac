"""A draw among vector lanes. Topics lie along the lanes, so their number is padded to a multiple of `WIDTH`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from whyfit.core.arrays import Array, Singles, aligned
from whyfit.core.lanes import WIDTH


def padded(values: Array) -> Singles:
    """With zeros after the last axis's topics."""
    *shape, n_topics = values.shape
    wide = aligned(np.float32, *shape, -(-n_topics // WIDTH) * WIDTH)
    wide[..., :n_topics], wide[..., n_topics:] = values, 0
    return wide


def _draw_lane(_: Any, weights: Any, uniform: Any) -> Any:
    """The first lane at which the running total of float32 `weights` passes the share `uniform` of their sum."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        running, places = args[0], ir.VectorType(ir.IntType(32), WIDTH)
        for step in (2**power for power in range(WIDTH.bit_length() - 1)):  # each block's left half joins its right
            ends = [lane - lane % step - 1 if lane & step else WIDTH for lane in range(WIDTH)]
            running = builder.fadd(running, builder.shuffle_vector(running, running.type([-0.0] * WIDTH), places(ends)))
        share = builder.insert_element(running.type(None), args[1], ir.IntType(32)(0))
        target = builder.fmul(
            builder.shuffle_vector(running, running, places([WIDTH - 1] * WIDTH)),
            builder.shuffle_vector(share, share, places(None)),
        )
        before = builder.bitcast(builder.fcmp_ordered("<=", running, target), ir.IntType(WIDTH))
        return builder.and_(builder.zext(builder.ctpop(before), ir.IntType(64)), ir.IntType(64)(WIDTH - 1))

    return types.int64(weights, types.float32), generate


draw_lane = cast(Callable[[Any, Any], int], intrinsic(_draw_lane))
