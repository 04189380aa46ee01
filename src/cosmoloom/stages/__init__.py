"""The workflow's stages: each function unpacks a job, calls the library and writes results."""
