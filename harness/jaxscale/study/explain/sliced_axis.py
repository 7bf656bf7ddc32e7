"""The line that slices an array along its sharded axis, and the edit that takes evenly spread rows in its place."""

import libcst as cst

from jaxscale.study.edits.edit import Edit
from jaxscale.study.edits.source import called_name, source_of
from jaxscale.worker.probes.frames import Spot


def strided(spot: Spot) -> Edit | None:
    """For `dynamic_slice_in_dim(x, index * size, size)`. The rows come in other groups, which a sum does not mind."""
    source = source_of(spot.file)
    for call in source.around(spot.line, cst.Call):
        if called_name(call) != "dynamic_slice_in_dim" or len(call.args) != 3:
            continue
        array, start, size = (one.value for one in call.args)
        if isinstance(start, cst.BinaryOperation) and isinstance(start.operator, cst.Multiply):
            index = start.left if start.right.deep_equals(size) else start.right
            name = source.code(array)
            code = f"{name}.reshape({source.code(size)}, -1, *{name}.shape[1:])[:, {source.code(index)}]"
            return source.edited("take rows from every device for each slice", call, {call: cst.parse_expression(code)})
    return None
