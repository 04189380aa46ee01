"""A periodic box cut into slabs among the ranks: particles in columns, and meshes with FFTs."""
