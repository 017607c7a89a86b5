"""The service and its command line. Nothing here knows about convolutions."""

VERSION = "0.2.0"
