"""Aggregations. They are worked out from the top down, a level of buckets at a time.

An aggregation serves all the buckets above it at once. Those are its *owners*, numbered from 0 alike on every shard.

- Its `run` is on the coordinator. There it asks the shards for partial results (`Job.ask`), merges them, and gives a
  result for each owner. The questions of all aggregations that are ready travel together, as one *round*.
- Its `@on_shards` methods read a `Feed`: batches of (doc, owner) pairs, to accumulate in arrays indexed by owner.
  Batches come in *lots* that depend only on the matches, so free cores can share a pass (`Feed.shared`).
- One that makes buckets chooses them first, and then has the shards *route* each pair to its buckets (`Job.below`).
  The pairs that come out are the feed of its sub-aggregations.

So nothing is computed for a bucket that will not be shown, and limits are checked before buckets take memory.
"""
