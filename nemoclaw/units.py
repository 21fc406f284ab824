"""Quantities as people read them."""


def size(count: float) -> str:
    """Bytes in decimal units, as disks and downloads are sold and shown."""
    for unit, scale, decimals in (("TB", 1e12, 1), ("GB", 1e9, 1), ("MB", 1e6, 0), ("kB", 1e3, 0)):
        if count >= scale:
            return f"{count / scale:.{decimals}f} {unit}"
    return f"{count:.0f} B"
