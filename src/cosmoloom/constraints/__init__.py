"""From a configured likelihood to intervals, contours, samples and tables."""
