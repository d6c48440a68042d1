"""What an agent is told before and after a call: Guards, and the fixes for errors."""
