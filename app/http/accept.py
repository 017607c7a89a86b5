"""Which of its two forms a client wants from `/metrics`."""


def _quality(accept: str, media_type: str) -> float:
    """RFC 9110: the most specific range that matches decides."""
    ranges = {"*/*": 1, media_type.partition("/")[0] + "/*": 2, media_type: 3}
    best = (0, 0.0)
    for entry in accept.lower().split(","):
        name, *parameters = (part.strip() for part in entry.split(";"))
        try:
            quality = next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
        except ValueError:
            continue
        if name in ranges:
            best = max(best, (ranges[name], quality))
    return best[1]


def prefers_prometheus(accept: str) -> bool:
    text = max(_quality(accept, "text/plain"), _quality(accept, "application/openmetrics-text"))
    return text > _quality(accept, "application/json")
