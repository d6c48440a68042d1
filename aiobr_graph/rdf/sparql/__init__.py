"""SPARQL text: the named queries, their parameters, and running them."""
