"""Turns a script's tree into Python closures, each of which takes the frame that holds the variables."""
