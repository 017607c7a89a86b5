"""Speed and endurance, measured against real processes on loopback. See docs/performance.md."""
