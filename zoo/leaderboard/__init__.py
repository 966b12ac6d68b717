"""From results to statistics, tables, figures and a page. Nothing here imports torch."""
