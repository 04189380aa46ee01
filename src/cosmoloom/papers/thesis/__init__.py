"""The experiments behind the figures of Klein (2014)."""
