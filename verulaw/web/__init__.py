"""The results browser, and the one-page report that shares its templates."""
