"""From the values of paths to a mean with an error bar."""
