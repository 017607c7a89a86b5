"""The image's health check, which has no curl. It imports no more than it must."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    port = os.environ.get("TENFOLD_PORT", "")
    connection = HTTPConnection("127.0.0.1", int(port) if port.isdigit() else 8000, timeout=2)
    connection.request("GET", "/readyz")
    sys.exit(connection.getresponse().status != 200)
