"""Pictures, the stepper and diagnoses."""
