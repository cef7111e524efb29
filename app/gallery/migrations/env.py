"""Alembic runs this file inside the transaction that `app.gallery.database` has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
