"""What the controller keeps in its data folder."""
