"""What binutils say about an ELF file."""

import collections
import re
import uuid

from harness import run, tool

Section = collections.namedtuple("Section", "address offset size")
Segment = collections.namedtuple("Segment", "offset address size is_code")
Symbol = collections.namedtuple("Symbol", "address size name")


def readelf(option, binary):
    return run(tool("readelf"), "--wide", option, binary, status=None).stdout


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", readelf("--notes", binary))
    return found[1] if found else None


def debug_id(binary):
    return uuid.UUID(bytes_le=bytes.fromhex(build_id(binary).ljust(32, "0"))[:16]).hex.upper() + "0"


def library_entry(binary):
    """As the "libs" of a profile list it."""
    return {"name": binary.name, "debugName": binary.name, "path": str(binary),
            "debugPath": str(binary), "breakpadId": debug_id(binary), "codeId": build_id(binary)}


def sections(binary):
    rows = re.findall(r"\] (\.\S+) +\w+ +(\w+) (\w+) (\w+)", readelf("--sections", binary))
    return {name: Section(*(int(field, 16) for field in fields)) for name, *fields in rows}


def segments(binary):
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ (...)", readelf("--segments", binary))
    return [Segment(*(int(field, 16) for field in fields), "E" in flags) for *fields, flags in rows]


def functions(binary, *options):
    """The symbols of code that have a size."""
    listing = run(tool("nm"), "--print-size", "--defined-only", *options, binary).stdout
    rows = re.findall(r"^(\w+) (\w+) [tTwWi] (.*)", listing, re.MULTILINE)
    return [Symbol(int(address, 16), int(size, 16), name) for address, size, name in rows]


def function(binary, name):
    return next(symbol for symbol in functions(binary) if symbol.name == name)


def code_addresses(binary, most):
    """Spread evenly over its functions."""
    addresses = sorted({address for symbol in functions(binary)
                        for address in range(symbol.address, symbol.address + symbol.size)})
    return addresses[::max(len(addresses) // most, 1)]
