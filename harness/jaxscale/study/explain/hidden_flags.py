"""Read the defaults of XLA's flags where its help is cut short, as it is at 15,000 bytes from jax 0.10.2 on.

A release still gives its options as a protocol buffer, and its library holds the description of that message.
"""

import mmap
import re
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, empty_pb2, unknown_fields

_START_OF_THE_FILE = b"\x0a\x0dxla/xla.proto\x12\x03xla"
_DEBUG_OPTIONS = re.compile(rb"\x22([\x80-\xff]{1,3}[\x01-\x7f])(?=\x0a\x0cDebugOptions\x12)")
_WAY_TO_THEM = (3, 3)  # CompileOptionsProto.executable_build_options.debug_options


def flags_in(compile_options: bytes, libraries: Path) -> dict[str, str]:
    """Those that are switches or whole numbers, as the help would print them."""
    for number in _WAY_TO_THEM:
        compile_options = _fields(compile_options).get(number, b"")
    values, found = _fields(compile_options), {}
    if not values:
        return {}
    largest = max(libraries.rglob("*.so"), key=lambda path: path.stat().st_size)
    with largest.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        described = _DEBUG_OPTIONS.search(library, max(library.find(_START_OF_THE_FILE), 0))
        if not described:
            return {}
        size = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(described[1]))
        message = descriptor_pb2.DescriptorProto.FromString(library[described.end() : described.end() + size])
        flags = set(re.findall(rb"xla_\w+(?=\0)", library))  # a field that no flag sets is not among these strings
    for field in (one for one in message.field if one.name.encode() in flags and not one.options.deprecated):
        value = values.get(field.number, 0)
        if field.type == field.TYPE_BOOL:
            found[f"--{field.name}"] = "true" if value else "false"
        elif field.type in (field.TYPE_INT32, field.TYPE_INT64) and isinstance(value, int):
            found[f"--{field.name}"] = str(value - 2**64 if value >= 2**63 else value)
        elif field.label == field.LABEL_REPEATED and field.type == field.TYPE_ENUM:
            found[f"--{field.name}"] = ""
    return found


def _fields(message: bytes) -> dict[int, Any]:
    fields: Any = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return {one.field_number: one.data for one in fields}
