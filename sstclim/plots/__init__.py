"""Pictures of results. Importing any module but `request` takes NumPy or matplotlib.

request    what the user asked to see
pictures   which picture that is, for the files given
baselines  a baseline's maps, differences and yearly cycle
rmse       each day's error
products   maps from the files of `sstclim detect`
events     a cell's series with its events
kinds      what kind of result a file is
view       which cells a map shows, and where
shapes     the edges of those cells
maps       draws maps
curves     draws lines and bars
canvas     the look of all pictures, and saving them
"""
