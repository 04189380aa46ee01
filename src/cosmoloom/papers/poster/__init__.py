"""The numbers behind the figures of Daniel, Connolly & Schneider's poster."""
