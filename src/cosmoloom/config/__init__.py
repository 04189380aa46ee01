"""The configuration, described once: a pydantic model for each section."""
