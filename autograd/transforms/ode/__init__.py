"""`odeint`. Start at solve.py."""
