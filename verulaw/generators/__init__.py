"""Generators of candidate annotations. `protocol` defines their interface."""
