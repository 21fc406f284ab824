"""A plan to a running service: every effect lives here."""
