"""The Python functions. What is public of them is named in `sstclim.__all__`.

baseline, detection     `climatology` and `detect`
calling                 how a call differs from a command
climatology_result, heatwaves_result, sealed    what they give for files
inputs, collect, held   a result's input files; gathering events; a result as a baseline

For an xarray source:

interpret, labels, meaning    its variable, its dates and cells, its packing and units
series, array_index, spool    the array in place of files
data_array, lazy, dataset     its climatology, at once or as a Dask graph
"""
