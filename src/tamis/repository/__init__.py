"""Where snapshots are kept: a folder or a bucket, and the files in it. All of it blocks, and is safe on any thread."""
