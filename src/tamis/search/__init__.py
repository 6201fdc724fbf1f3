"""One search on one view, phase by phase, and the reduce of many."""
