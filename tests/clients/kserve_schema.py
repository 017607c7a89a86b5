"""Reads a manifest through the types that KServe generates from its schema, and prints what they kept of it."""

import json
import sys
from pathlib import Path

import kserve
import kubernetes.client
import yaml


def through(value, kind):
    """The SDK's own reader cannot find the Kubernetes types that its schema refers to."""
    if kind.startswith("list["):
        return [through(item, kind[5:-1]) for item in value]
    if ours := getattr(kserve.models, kind, None):
        names = {key: name for name, key in ours.attribute_map.items()}
        return {key: through(item, ours.openapi_types[names[key]]) for key, item in value.items()}
    client = kubernetes.client.ApiClient()
    return client.sanitize_for_serialization(client.deserialize(json.dumps(value), kind, "application/json"))


print(json.dumps(through(yaml.safe_load(Path(sys.argv[1]).read_text()), "V1beta1InferenceService")))
