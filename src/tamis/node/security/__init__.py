"""Who may do what: users, roles and API keys, and the checks that every operation passes."""
