"""A run from its settings to its folder: the experiment, the machine, the files and the report."""
