"""Delimited text, as people and spreadsheets save it.

rows       a file's bytes as rows of cells
numbers    a column as numbers
dates      a column as dates
baseline   the table that holds one cell's baseline
"""
