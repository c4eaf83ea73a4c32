"""What `batten.plots` is made of."""
