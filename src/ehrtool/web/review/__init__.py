"""The review page: its routes, its server, and its static files."""
