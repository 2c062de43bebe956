"""Tools that keep the notebooks and the site in order. Run them from the repository root."""
