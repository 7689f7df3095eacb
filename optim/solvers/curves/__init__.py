"""`curve_fit`: a model and measurements, in one fit or in thousands."""
