"""The `_security` API."""

from tamis.api.elastic.security import api_keys, roles, users

routes = [*api_keys.routes, *roles.routes, *users.routes]
