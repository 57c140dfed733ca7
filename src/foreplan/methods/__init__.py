"""RAP, GATS and the other methods, as settings of the parts above."""
