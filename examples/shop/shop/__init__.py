"""A small project with one bug, for `calibrev repair --test`."""
