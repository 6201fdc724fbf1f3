"""From the query DSL and Lucene's syntax to a tree, from the tree to a plan, and the evaluator that runs it."""
