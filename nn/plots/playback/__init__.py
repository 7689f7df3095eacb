"""Training, played back: `recording` keeps weights, `footage` measures them, `player` shows it."""
