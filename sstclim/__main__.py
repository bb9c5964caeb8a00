from sstclim.cli import console

console()
