"""Writers of YARN's aggregated formats. Each takes {container: {log name: bytes}}."""

import hashlib
import struct
import zlib

from lzallright import LZOCompressor

TFILE_MAGIC = bytes.fromhex("d111d36891b5d7b639df414092bae150")


def lzo(data, block=100_000, piece=60_000):
    """Hadoop's framing. A large write is one block of several pieces, and a flush can add an empty block."""
    stored = b""
    for start in range(0, len(data), block):
        text = data[start : start + block]
        pieces = [LZOCompressor().compress(text[at : at + piece]) for at in range(0, len(text), piece)]
        stored += struct.pack(">I", len(text)) + b"".join(struct.pack(">I", len(one)) + one for one in pieces)
    return stored + bytes(4)


PACKERS = {"gz": zlib.compress, "lzo": lzo}


def _utf(text):
    return struct.pack(">H", len(text.encode())) + text.encode()


def _number(value):
    return struct.pack(">b", value) if -32 <= value <= 127 else struct.pack(">bq", -121, value)


def _text(data):
    return _number(len(data)) + data


def _record(key, value, chunk):
    *firsts, last = [value[at : at + chunk] for at in range(0, len(value), chunk)] or [b""]
    return _text(_utf(key)) + b"".join(_number(-len(part)) + part for part in firsts) + _text(last)


def tfile(containers, codec="gz", block=256 * 1024, chunk=1 << 20):
    pack = PACKERS.get(codec, bytes)
    blocks = [_record("VERSION", b"\0\0\0\1", chunk) + _record("APPLICATION_OWNER", _utf("hadoop"), chunk)]
    for container, logs in containers.items():
        blocks += [b""] * (len(blocks[-1]) >= block)
        value = b"".join(_utf(name) + _utf(str(len(log))) + log for name, log in logs.items())
        blocks[-1] += _record(container, value, chunk)
    file, regions = bytearray(TFILE_MAGIC), []

    def add(stored, raw):
        regions.append(_number(len(file)) + _number(len(stored)) + _number(len(raw)))
        file.extend(stored)

    for raw in blocks:
        add(pack(raw), raw)
    index = _text(codec.encode()) + _number(len(regions)) + b"".join(regions)
    meta = b"\0\1\0\0" + _number(len(containers) + 2) + _text(b"")
    add(meta, meta)
    add(pack(index), index)
    names = _number(2) + _text(b"data:TFile.meta") + _text(b"none") + regions[-2]
    names += _text(b"data:BCFile.index") + _text(codec.encode()) + regions[-1]
    return bytes(file + names + struct.pack(">qHH", len(file), 1, 0) + TFILE_MAGIC)


def _java(value):
    """A dict is an object's fields, and a list is the content of a collection."""
    if isinstance(value, str):
        return b"\x74" + _utf(value)
    fields = {} if isinstance(value, list) else value
    described = b"".join(
        b"J" + _utf(name) if isinstance(field, int) else b"L" + _utf(name) + _java("Ljava/lang/Object;")
        for name, field in fields.items()
    )
    head = b"\x73\x72" + _utf("Meta") + bytes(8) + struct.pack(">BH", 2 + isinstance(value, list), len(fields))
    values = [struct.pack(">q", field) if isinstance(field, int) else _java(field) for field in fields.values()]
    items = [b"\x77\4\0\0\0\0", *map(_java, value), b"\x78"] if isinstance(value, list) else []
    return b"".join([head, described, b"\x78\x70", *values, *items])


def ifile(application, *cycles, codec="gz"):
    mark = hashlib.sha256(application.encode()).digest()
    file, metas = bytearray(mark), []
    for containers in cycles:
        listed = []
        for container, logs in containers.items():
            listed += [container, []]
            for name, log in logs.items():
                stored = PACKERS.get(codec, bytes)(log)
                entry = {"fileCompressedSize": len(stored), "fileSize": len(log), "startIndex": len(file)}
                listed[-1].append(entry | {"containerId": container, "fileName": name})
                file += stored
        metas.append({"logMetas": listed})
        index = b"\xac\xed\0\5" + _java({"compressName": codec, "logMetas": metas, "nodeId": "worker-1:8041"})
        file += index + struct.pack(">i", len(index)) + mark
    return bytes(file)


def dump(containers, version):
    text = b""
    for container, logs in containers.items():
        title = f"Container: {container} on worker-1_8041"
        text += f"\n\n{title}\n{'=' * (len(title) + 2)}\n".encode() * (version < "3")
        for name, log in logs.items():
            end = f"End of LogType:{name}"
            before, after = {
                "2.4": (f"LogType: {name}\nLogLength: {len(log)}\nLog Contents:\n", "\n"),
                "2.7": (f"LogType:{name}\nLog Upload Time:Sat Mar 01 04:10:00 +0000 2025\nLogLength:{len(log)}\nLog Contents:\n", f"{end}\n\n"),
                "3.3": (f"{title}\nLogAggregationType: AGGREGATED\n{'=' * len(title)}\nLogType:{name}\nLogLastModifiedTime:Sat Mar 01 04:10:00 +0000 2025\nLogLength:{len(log)}\nLogContents:\n", f"\n{end}\n{'*' * (len(end) + 50)}\n\n"),
            }[version]  # fmt: skip
            text += before.encode() + log + after.encode()
    return text
