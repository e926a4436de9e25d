"""One family of tactics per module. Each tactic registers itself with `@register_tactic`."""
