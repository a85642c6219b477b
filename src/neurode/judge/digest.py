"""The hash by which cached requests, unfinished runs and questions without an id are known."""

import hashlib
import json


def digest(value: object) -> bytes:
    """Stored files depend on it, so it must not change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
