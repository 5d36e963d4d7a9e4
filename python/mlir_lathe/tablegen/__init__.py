"""Makes dialect classes of the definitions in TableGen files."""
