"""Machinery that knows no science: ranks, threads, atomic files, format versions, errors."""
