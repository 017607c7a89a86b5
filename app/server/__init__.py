"""The process that `tenfold serve` runs. The application works without it, under any ASGI server."""
