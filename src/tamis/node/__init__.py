"""Operations across shards, and the node that runs them. Every front end calls these and nothing below."""
