"""How close a snapshot comes to the exact run: spectra, densities and haloes."""
