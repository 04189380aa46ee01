"""One module for each file format.

A format has ``recognises(path, beginning)``, which judges a file by its first bytes, and
``describe(path)``, which returns a `piece.Piece`. The first in `FORMATS` to recognise it reads it.
"""

FORMATS = ("bigfile", "hdf5", "npy", "tipsy", "gadget_binary", "text")
