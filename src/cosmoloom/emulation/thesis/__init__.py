"""The emulator of Klein (2014): bin, fit cosine series, and regress between them."""
