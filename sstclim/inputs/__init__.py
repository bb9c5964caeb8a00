"""Turns any source into an archive of days, and a selection of those into samples in memory.

front ends    netcdf_files, csv_series, and data_arrays with arrays, say what a source holds
              csv_series asks csv_table, csv_header, csv_columns and csv_levels, in that order
contents      judges what that means, once for all, through variables, axes, units, clocks, times,
              levels, flags and instruments; sampling holds a header to its values
archive       says which file holds which day; duplicates settles the days that two files hold
selection     takes the cells and days that a job needs
reader        reads them, in blocks that lattice cuts along the edges of the chunks
"""
