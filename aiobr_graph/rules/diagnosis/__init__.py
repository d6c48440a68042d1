"""Why a run failed, from the attempts at its task that succeeded."""
