"""Which chains and which planes the poster's figures compare."""

N_CHAINS = 4
CHAIN_FACTORS = (1, 4, 16)
"""The chains are judged when they have made these multiples of a search's calls, between them."""
PARAMETER_PAIRS = ("ombh2_omch2", "ns_lnA")
