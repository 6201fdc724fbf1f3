"""The processors. Each reads its options and returns the step that changes one document."""
