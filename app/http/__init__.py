"""What every request passes, and what several routes need: errors, uploads, logs and metrics."""
