"""The report: what works, what fails and why, from named queries and what the rules derived."""
