"""Readers of data files: tables, lines of text, FASTA."""
