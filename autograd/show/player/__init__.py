"""Pages that play in a browser or a notebook, with no kernel and no network."""
