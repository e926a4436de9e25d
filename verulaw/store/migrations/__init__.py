"""Alembic migrations. Revision N produces format N; formatN.sql creates the same schema without Alembic."""
