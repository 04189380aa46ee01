"""How a workflow job is described, run and accounted for."""
