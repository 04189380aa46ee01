"""What a finished search gives at no further call: intervals, profiles and samples."""
