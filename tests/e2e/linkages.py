"""The kinds of program that the polling sampler reaches in different ways."""

POLL = ("--sampler", "poll")
LINKAGES = ["dynamic", "static", "musl", "static musl"]


def build_linked(build, source, linkage, *flags):
    # Lazy binding saves all registers, for which a small stack has no room.
    flags += ("-static",) if "static" in linkage else ("-Wl,-z,now",)
    return build(source, *flags, compiler="musl-gcc" if "musl" in linkage else "gcc")
