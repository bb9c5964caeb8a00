"""Marine heatwaves and cold spells: from an input and a baseline to a table of events.

record      the days and cells to search, and where they are
thresholds  the baseline's maps, from `computed` or `stored`
suitability which percentile serves
vetting     whether a stored baseline is of the input's quantity
search      both together, with the rule that makes an event
schedule    bands of cells and batches of days that fit in memory
stream      reads them into an `engine`: `compiled`, or its plain `twin`
spot_checks on a few days, whether the baseline fits the input
events      the events found, sorted a parcel of cells at a time
table, yearly, categories   the three products, each with its `description`
paths, draft, scratch       where they go, how they get there, and temporary files
shards      parts of a job, and their joining
report      what was done, as JSON
run         all of it, in order
point       one cell's days, for a picture
"""
