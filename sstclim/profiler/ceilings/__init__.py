"""How fast a processor, a device or a file system can move bytes and do arithmetic."""
