"""Other people's SPARQL, run in processes that can be killed."""
