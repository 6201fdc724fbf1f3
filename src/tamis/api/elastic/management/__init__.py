"""The endpoints for aliases and templates, and those that close, block, roll over and resize indices."""

from tamis.api.elastic.management import aliases, closing, stores, successors, templates

routes = [*aliases.routes, *closing.routes, *stores.routes, *successors.routes, *templates.routes]
