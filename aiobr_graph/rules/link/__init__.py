"""The link rule: it reads each run alone, and finds what every later rule needs."""
