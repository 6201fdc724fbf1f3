"""The web app. `static/` holds its ES modules and styles, which browsers load as they are."""
