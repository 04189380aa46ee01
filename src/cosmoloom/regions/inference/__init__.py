"""Statistics on any cheap, vectorised chi2: posteriors, evidence and unified intervals."""
