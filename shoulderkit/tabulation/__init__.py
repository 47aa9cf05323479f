"""Results as tables for statistics: a row for each shoulder, a row for each value, and what their columns mean."""
