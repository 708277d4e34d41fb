"""The hot loops, one module per job and CPU level."""
