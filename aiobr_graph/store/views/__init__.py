"""What is rebuilt from the journal: the Oxigraph store, and small caches."""
