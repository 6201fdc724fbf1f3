"""Elasticsearch 8's REST API. `app.ElasticApi` serves the routes that the endpoint modules declare."""
