"""Turn launches into findings. Everything here is a pure function of records."""
