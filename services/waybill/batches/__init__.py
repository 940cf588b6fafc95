"""Labelling many texts: job files, data files and answers. A job becomes ordinary runs."""
