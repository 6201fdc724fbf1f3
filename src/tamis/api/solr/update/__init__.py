"""`/update`: three formats are read into commands, and those become writes and commits."""
