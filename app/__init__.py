"""The service and its command line. Nothing here knows about convolutions."""

VERSION = "0.1.0"
