"""The score rule: the branches not taken, why runs failed, and the lessons of both."""
