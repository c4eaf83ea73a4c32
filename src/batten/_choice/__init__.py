"""How `smooth` picks a model for each series: models compete on evidence."""
