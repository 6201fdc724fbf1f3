"""Field types, dynamic mapping, and the scanner that turns JSON documents into the values that segments hold."""
