"""The endpoints of data streams and lifecycle policies, and those that shippers of logs ask first."""

from tamis.api.elastic.streams import data_streams, handshake, policies

routes = [*data_streams.routes, *handshake.routes, *policies.routes]
