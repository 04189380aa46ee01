"""The numbers behind the figures of the two source papers."""
