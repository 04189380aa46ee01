"""The default emulator: it learns where each particle of a cheap run belongs in the exact one."""
