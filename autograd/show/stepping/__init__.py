"""`Stepper`: the steps of a pass, in words, as questions and as pictures."""
