"""What the host offers: cores, memory, files and threads."""
