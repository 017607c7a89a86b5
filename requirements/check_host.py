"""Stops `make`, with the reason, where ONNX Runtime has no wheel. Any Python 3 can run this."""

import glob
import platform
import sys

if not (3, 11) <= sys.version_info[:2] <= (3, 14):
    sys.exit("Tenfold needs Python 3.11 to 3.14. Name one: make PYTHON=python3.13 ...")
if sys.platform == "darwin" and platform.machine() != "arm64":
    sys.exit("ONNX Runtime has no build for Intel Macs, or for an Intel Python. Use: docker compose up")
if platform.libc_ver()[0] != "glibc" and glob.glob("/lib/ld-musl-*"):  # noqa: PTH207
    sys.exit("ONNX Runtime has no build for musl, as in Alpine. Use a glibc system, or: docker compose up")
