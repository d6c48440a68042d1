"""The pages. Each function gathers what its template shows."""
