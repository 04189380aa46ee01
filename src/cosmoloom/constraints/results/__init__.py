"""What a finished search says: its summary, tables, samples and cosmologies."""
