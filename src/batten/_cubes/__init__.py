"""What `batten.xarray` is made of."""
